// The options of the commands that show jobs or act on them.
#include "cli/commands/job_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/main/job_options.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

CLI::Option* add_target(CLI::App& app, auto& target) {
    return add_argument(app, "JOB", target,
                        "A job such as 7, 'last' for your newest job, a task such as 7.3, or a range of jobs "
                        "or tasks such as 7-9 or 7.1-10");
}

void add_status(Grammar& grammar) {
    const auto command = grammar.add("status", "Show the state of a job, or of one task and its attempts",
                                     "htcgrid status last --state failed", status);
    StatusCommand& options = command.options;
    add_target(command.app, options.target);
    command.app.add_flag("--tasks", options.lists_tasks, "Also list the job's tasks");
    add_parsed_option(command.app, "--state", "STATE",
                      "List the job's tasks that are in this state, such as failed",
                      [&](Text text) { options.state = parse_name<TaskState>(lower_case(text)); });
}

void add_results(Grammar& grammar) {
    const auto command = grammar.add("results", "Print a row for each task, with its parameters and outcome",
                                     "htcgrid results last --format csv --output > results.csv", results);
    ResultsCommand& options = command.options;
    add_target(command.app, options.target);
    add_parsed_option(command.app, "--format", "text|csv|jsonl", "The output format (default: text)",
                      [&](Text text) {
                          constexpr std::array formats{"text", "csv", "jsonl"};
                          options.format = static_cast<ResultFormat>(
                              std::ranges::find(formats, one_of(text, formats)) - formats.begin());
                      })
        ->excludes("--json");
    command.app.add_flag("--output", options.with_output, "Add a column with what each task has printed");
    add_parsed_option(command.app, "--state", "STATE", "Print only the tasks in this state, such as failed",
                      [&](Text text) { options.state = parse_name<TaskState>(lower_case(text)); });
}

void add_list(Grammar& grammar) {
    const auto command =
        grammar.add("list", "List your jobs", "htcgrid list --name 'align*' --state failed --since 2d", list);
    CLI::App& app = command.app;
    ListCommand& options = command.options;
    app.add_flag("--unfinished", options.unfinished, "List only jobs that have not ended");
    app.add_flag("--parts", options.with_parts,
                 "Also list the allocations of campaigns, and the earlier runs of farms and campaigns");
    add_text_option(app, "--name", "PATTERN", "List only jobs with this name, in which * stands for any text",
                    options.name);
    add_parsed_option(app, "--state", "STATE,...", "List only jobs in these states", [&](Text text) {
        for (const std::string& word : comma_list(lower_case(text)))
            options.states.push_back(parse_name<TaskState>(word));
    })->take_all();
    add_parsed_option(
        app, "--since", "TIME",
        "List only jobs submitted since this time, such as 2d (two days ago), 2030-01-31 or 2030-01-31T18:00",
        [&](Text text) { options.since = parse_past_time(text, time_now()); });
    add_parsed_option(app, "--until", "TIME", "List only jobs submitted before this time",
                      [&](Text text) { options.until = parse_past_time(text, time_now()); });
    add_number_option(app, "--limit", options.limit, 1, highest_index, "List only the newest N jobs");
    add_user_options(app, options.users);
}

void add_top(Grammar& grammar) {
    const auto command =
        grammar.add("top", "Show a live view of cores, jobs and partitions; press q to leave",
                    "htcgrid top --every 10s", top);
    TopCommand& options = command.options;
    add_parsed_option(
        command.app, "--every", "TIME", "Refresh the view this often (default: 2s)", [&](Text text) {
            options.interval = parse_duration(text);
            if (options.interval < std::chrono::milliseconds{100} || options.interval > std::chrono::hours{1})
                refuse("the interval must be from 100ms to 1h");
        });
}

void add_wait(Grammar& grammar) {
    const auto command = grammar.add("wait", "Wait for jobs to end, and fetch their output files",
                                     "htcgrid wait 7 8 --any --timeout 1h", wait);
    WaitCommand& options = command.options;
    add_argument(command.app, "JOB", options.targets, "A job's id, such as 7, or 'last' for your newest job");
    command.app.add_flag("--any", options.any,
                         "Return as soon as one of the jobs has ended, and print its id");
    add_parsed_option(command.app, "--until", "running|ended",
                      "Wait until the jobs have started running, or until they have ended (default: ended)",
                      [&](Text text) {
                          options.until_running = one_of(text, std::array{"running", "ended"}) == "running";
                      });
    add_time_option(command.app, "--timeout", "Give up after this long, with exit status 3", options.timeout);
}

void add_cat(Grammar& grammar) {
    const auto [app, options] = grammar.add(
        "cat", "Print the standard output of a job's tasks, in task order", "htcgrid cat 7.3 --stderr", cat);
    add_target(app, options.target);
    app.add_flag("--stderr", options.shows_stderr, "Print the tasks' standard error instead");
    app.add_flag("--follow", options.follows, "Keep printing new output until the tasks have ended")
        ->excludes("--json");
}

void add_fetch(Grammar& grammar) {
    const auto [app, options] = grammar.add("fetch", "Download the files that a job named with --output",
                                            "htcgrid fetch 7 --to results", fetch);
    add_target(app, options.target);
    add_text_option(
        app, "--to", "DIR",
        "Write the files into this directory (default: the directory that the job was submitted from)",
        options.directory);
}

void add_why(Grammar& grammar) {
    const auto [app, options] =
        grammar.add("why", "Explain why a job or task is waiting or has failed, and what to do about it",
                    "htcgrid why 7.3", why);
    add_target(app, options.target);
}

void add_web(Grammar& grammar) {
    const auto [app, options] =
        grammar.add("web", "Open the status page in a browser, and print a link that logs you in",
                    "htcgrid web last", web);
    add_text_option(app, "JOB", "", "Open the page at this job or task", options.target);
    app.add_flag("--no-browser", options.no_browser, "Only print the link, and open no browser");
    app.add_flag("--logout", options.logs_out, "Instead, log all your browsers out of the status page")
        ->excludes("JOB", "--json");
}

void add_action(Grammar& grammar, Text name, Text help) {
    const auto [app, options] = grammar.add(name, help, fmt::format("htcgrid {} 7 8.3", name), act);
    options.action = name;
    CLI::Option* const targets = add_target(app, options.targets);
    if (name == "purge") {
        app.add_flag("--force", options.purges_unfetched, "Also delete output files that were never fetched");
        return;
    }
    targets->required(false);
    add_text_option(app, "--name", "PATTERN",
                    "Choose your unfinished jobs with this name, in which * stands for any text",
                    options.name);
    app.add_flag("--all", options.all, "Choose all your unfinished jobs")->excludes("--name");
    add_user_options(app, options.users);
    add_text_option(app, "--reason", "TEXT", "For administrators: the reason, which the job's owner is shown",
                    options.reason);
}

void add_change(Grammar& grammar, Text name, Text help, Text examples) {
    const auto command = std::make_shared<ActionCommand>(ActionCommand{.action = name});
    CLI::App& app = *grammar.app.add_subcommand(name, help)->footer("Examples:\n  " + examples);
    app.add_flag("--json", command->json, "Print JSON");
    add_target(app, command->targets);
    add_parsed_option(
        app, "--reason", "REASON", "Choose only the tasks that ended for this reason, such as out_of_memory",
        [command](Text text) { command->request.reason = parse_name<Reason>(lower_case(text)); });
    if (name == "retry")
        app.add_flag("--cancelled", command->request.cancelled, "Also run the tasks that you have cancelled");
    add_change_options(app, grammar.submit_options);
    grammar.actions[&app] = [&grammar, command] {
        return act_with_changes(*command, grammar.submit_options);
    };
}

void add_close(Grammar& grammar) {
    const auto [app, options] = grammar.add(
        "close", "Close a job that was submitted with --open, so that it ends when its tasks have ended",
        "htcgrid close 7", close_jobs);
    add_argument(app, "JOB", options.targets, "A job's id, such as 7, or 'last' for your newest job");
}

}  // namespace

void add_job_commands(Grammar& grammar) {
    for (const auto add :
         {add_status, add_results, add_list, add_top, add_wait, add_cat, add_fetch, add_why, add_web})
        add(grammar);
    add_action(grammar, "cancel", "Cancel jobs or tasks, and stop their processes");
    add_action(grammar, "hold", "Keep tasks from starting until they are released; running tasks continue");
    add_action(grammar, "release", "Let held tasks start");
    add_change(
        grammar, "retry",
        "Run failed tasks again, optionally with other resources or another command\n"
        "Tasks that were cancelled because of those failures run too.",
        "htcgrid retry 7 --reason out_of_memory --memory 8G\n  htcgrid retry 7.3 -- ./simulate --seed 3");
    add_change(
        grammar, "update",
        "Change the resources or the command of tasks that have not started or have failed",
        "htcgrid update 7 --time 2h --max-running 10\n  htcgrid update 7.100-200 -- ./simulate --seed {}");
    add_action(grammar, "purge", "Delete jobs that have ended, or the stored output of a task");
    add_close(grammar);
}

}  // namespace htcgrid::cli
