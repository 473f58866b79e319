// The options of `submit` and `run`.
#include <cctype>

#include "cli/commands/submit_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/main/job_options.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

constexpr const char* submit_examples =
    R"(No shell is involved without --shell. With many tasks, {} in an argument or a path becomes the index or
the line, and {NAME} the value of a parameter. {.} lacks the extension, {/} is the file's name, {/.} is that
without its extension, {//} is the directory, and {#} is the index. {NAME/.} and so on work too.

Examples:
  htcgrid COMMAND --param size=10,100 --param seed=1,2,3 -- ./simulate {size} {seed}
  htcgrid COMMAND --table samples.csv --memory 2G..16G --shell 'align {reads} > {sample}.bam'
  htcgrid COMMAND --array 1-100 --time 10m --memory 2G -- ./simulate --seed {}
  ls *.fastq | htcgrid COMMAND --each-line - --stdout {}.count -- wc -l {}
  htcgrid COMMAND --commands jobs.txt --retries 2
  htcgrid COMMAND --file job.sh
  htcgrid COMMAND --after last --shell 'cat *.count > all.txt'
  htcgrid COMMAND --array 1-9 --input in/{}.txt --output out/{}.txt -- sort -o out/{}.txt in/{}.txt)";

void add_task_options(CLI::App& app, SubmitOptions& options) {
    JobDescription& job = options.job;
    app.option_defaults()->group("Many tasks");
    auto* const array = add_parsed_option(
        app, "--array", "RANGES", "A task an index, as in 1-100,200-300:10%8 (8 at a time)", [&](Text text) {
            ArraySpec spec = parse_array(text);
            if (text.starts_with('0') && text.size() > 1 &&
                std::isdigit(static_cast<unsigned char>(text[1])) != 0) {
                note("htcgrid: {} has no leading zeros; for those, pipe 'seq -w' into --each-line -");
            }
            job.array = std::move(spec.ranges);
            if (spec.max_running) job.max_running = spec.max_running;
        });
    auto* const lines =
        add_text_option(app, "--each-line", "FILE", "A task a line; - is standard input", options.each_line)
            ->excludes(array);
    auto* const commands =
        add_text_option(app, "--commands", "FILE", "A task for each line, which is a command for bash",
                        options.commands)
            ->excludes(array, lines);
    auto* const tasks =
        add_text_option(app, "--tasks", "FILE", "A task in JSON on each line; the options are their defaults",
                        options.tasks)
            ->excludes(array, lines, commands);
    auto* const param =
        add_text_option(app, "--param", "NAME=A,B,C",
                        "A task for each combination of values; NAME=@FILE takes its lines (repeatable)",
                        options.params)
            ->take_all()
            ->excludes(array, lines, commands, tasks);
    auto* const table =
        add_text_option(app, "--table", "FILE",
                        "A task for each row of a CSV or TSV file, whose header names the parameters",
                        options.tables)
            ->take_all()
            ->excludes(array, lines, commands, tasks);
    auto* const replace = add_text_option(app, "--replace", "TEXT",
                                          "Use this in place of {}, and leave all braces alone", job.replace);
    add_text_option(app, "--resume", "JOB",
                    "Take the results of that job's done tasks, and run only what is new", options.resume);
    add_text_option(app, "--source", "PATH",
                    "With --resume, a task runs again if this file has changed (repeatable)",
                    job.source_paths)
        ->take_all();
    add_text_option(app, "--file", "FILE",
                    "A batch script, an HTCondor submit file, RSL or XML; other options override it",
                    options.file)
        ->excludes(lines, commands, tasks, param, table, replace);
    if (app.get_name() != "submit") return;
    app.add_flag("--open", job.open, "Let the job take more tasks, until 'htcgrid close'")
        ->excludes("--file");
    add_text_option(app, "--into", "JOB",
                    "Add the tasks to that job, which is open or is the calling task's own", options.into);
}

void add_file_options(CLI::App& app, SubmitOptions& options) {
    JobDescription& job = options.job;
    add_text_option(app, "--stdin", "FILE", "Read this; - gives every task a copy of our standard input",
                    job.stdin_path);
    add_text_option(app, "--stdout", "FILE", "Write this, in place of capturing the stream", job.stdout_path);
    add_text_option(app, "--stderr", "FILE", "Likewise", job.stderr_path);
    add_text_option(app, "--input", "PATH",
                    "Send a file or directory to the task's scratch directory (repeatable)", options.inputs)
        ->take_all();
    add_text_option(app, "--output", "PATH",
                    "Bring one back from there, at 'wait', 'run' or 'fetch' (repeatable)", job.outputs)
        ->take_all();
}

void add_submit_options(CLI::App& app, SubmitOptions& options) {
    app.footer(replace_all(submit_examples, "COMMAND", app.get_name()));
    app.prefix_command();
    app.add_flag(
        "--json", options.json,
        app.get_name() == "run" ? "Print the tasks' status as JSON, not their output" : "Print JSON");
    app.add_flag("--dry-run", options.dry_run, "Only check the job, and show it with its first commands");
    CLI::Option* const shell = add_shell_option(app, options.job);
    add_task_options(app, options);
    add_resource_options(app, options.job, "What each task needs");
    add_allocation_options(app, options.job);
    add_software_options(app, options.program, options.job);
    app.get_option("--program")->excludes("--commands", "--file");
    shell->excludes("--commands", "--file", "--program");
    add_container_options(app, options.job);
    add_scheduling_options(app, options);
    add_text_option(app, "--after-each", "JOB",
                    "Start each task once the task with its index in that job is done", options.after_each)
        ->take_all();
    if (app.get_name() == "run")
        app.add_flag("--login", options.at_front_end,
                     "Run one short command on the front end of --site, and not as a job");
    add_environment_options(app, options);
    add_file_options(app, options);
}

void add_submit_command(Grammar& grammar, Text name, Text help, int (*action)(const SubmitOptions&)) {
    CLI::App& command = *grammar.app.add_subcommand(name, help);
    add_submit_options(command, grammar.submit_options);
    grammar.actions[&command] = [&grammar, action] { return action(grammar.submit_options); };
}

}  // namespace

void add_run_and_submit(Grammar& grammar) {
    add_submit_command(grammar, "submit", "Submit a job, and print its id", submit);
    add_submit_command(grammar, "run",
                       "Submit a job, wait, and print its output in task order; Ctrl-C cancels", run);
}

}  // namespace htcgrid::cli
