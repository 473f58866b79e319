// The options of `submit` and `run`.
#include <cctype>

#include "cli/commands/submit_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/main/job_options.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

constexpr const char* submit_examples =
    R"(The program is started directly, with no shell, unless you give --shell.

In a job of many tasks, placeholders in an argument or a path are replaced for each task. {} becomes
the array index or the line, {NAME} the value of a parameter, and {#} the task's index. For the line
data/a.txt, {.} is data/a, {/} is a.txt, {/.} is a, and {//} is data. A parameter takes the same
forms, as in {NAME/.}.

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
    app.option_defaults()->group("Running many tasks in one job");
    auto* const array =
        add_parsed_option(app, "--array", "RANGES",
                          "Run one task for each index, such as 1-100. In 1-100,200-300:10%8, :10 is a step "
                          "and %8 lets 8 tasks run at a time",
                          [&](Text text) {
                              ArraySpec spec = parse_array(text);
                              if (text.starts_with('0') && text.size() > 1 &&
                                  std::isdigit(static_cast<unsigned char>(text[1])) != 0) {
                                  note(
                                      "htcgrid: {} has no leading zeros when it stands for an array index; "
                                      "to keep them, pipe 'seq -w' into --each-line -");
                              }
                              job.array = std::move(spec.ranges);
                              if (spec.max_running) job.max_running = spec.max_running;
                          });
    auto* const lines =
        add_text_option(
            app, "--each-line", "FILE",
            "Run one task for each line of this file, with {} standing for the line; - is standard input",
            options.each_line)
            ->excludes(array);
    auto* const commands =
        add_text_option(app, "--commands", "FILE",
                        "Run each line of this file as a bash command, in a task of its own",
                        options.commands)
            ->excludes(array, lines);
    auto* const tasks =
        add_text_option(
            app, "--tasks", "FILE",
            "Read tasks from this file, one JSON object on each line. The other options give their defaults",
            options.tasks)
            ->excludes(array, lines, commands);
    auto* const param =
        add_text_option(app, "--param", "NAME=A,B,C",
                        "Define a parameter, and run one task for each combination of all parameters' "
                        "values. NAME=@FILE takes the values from the file's lines (repeatable)",
                        options.params)
            ->take_all()
            ->excludes(array, lines, commands, tasks);
    auto* const table =
        add_text_option(app, "--table", "FILE",
                        "Run one task for each row of a CSV or TSV file, whose header names the parameters",
                        options.tables)
            ->take_all()
            ->excludes(array, lines, commands, tasks);
    auto* const replace = add_text_option(
        app, "--replace", "TEXT",
        "Use this text as the placeholder instead of {}, and leave all braces unchanged", job.replace);
    add_text_option(app, "--resume", "JOB",
                    "Reuse the results of the tasks that succeeded in this earlier job, and run only the "
                    "tasks that are new, changed or unfinished",
                    options.resume);
    add_text_option(app, "--source", "PATH",
                    "A file that the results depend on. With --resume, a task runs again if the file has "
                    "changed (repeatable)",
                    job.source_paths)
        ->take_all();
    add_text_option(app, "--file", "FILE",
                    "Read the job from a batch script, an HTCondor submit file, or a Globus RSL or XML file. "
                    "Other options override the file",
                    options.file)
        ->excludes(lines, commands, tasks, param, table, replace);
    if (app.get_name() != "submit") return;
    app.add_flag("--open", job.open, "Keep the job open, so that --into can add tasks until 'htcgrid close'")
        ->excludes("--file");
    add_text_option(
        app, "--into", "JOB",
        "Add the tasks to this existing job. It must be open, unless one of its own tasks runs this command",
        options.into);
}

void add_file_options(CLI::App& app, SubmitOptions& options) {
    JobDescription& job = options.job;
    add_text_option(app, "--stdin", "FILE",
                    "Give the tasks this file as standard input; - gives every task a copy of this command's "
                    "standard input",
                    job.stdin_path);
    add_text_option(app, "--stdout", "FILE",
                    "Write standard output to this file, instead of storing it for 'htcgrid cat'",
                    job.stdout_path);
    add_text_option(app, "--stderr", "FILE",
                    "Write standard error to this file, instead of storing it for 'htcgrid cat --stderr'",
                    job.stderr_path);
    add_text_option(app, "--input", "PATH",
                    "Copy this file or directory into a temporary (scratch) directory, in which the task "
                    "then runs (repeatable)",
                    options.inputs)
        ->take_all();
    add_text_option(app, "--output", "PATH",
                    "Copy this file or directory back from the task's scratch directory. 'htcgrid run', "
                    "'wait' or 'fetch' writes it to the directory that you submitted from (repeatable)",
                    job.outputs)
        ->take_all();
}

void add_submit_options(CLI::App& app, SubmitOptions& options) {
    app.footer(replace_all(submit_examples, "COMMAND", app.get_name()));
    app.prefix_command();
    app.add_flag(
        "--json", options.json,
        app.get_name() == "run" ? "Print the tasks' status as JSON, instead of their output" : "Print JSON");
    app.add_flag("--dry-run", options.dry_run,
                 "Submit nothing: check the job, and show it with the commands of its first tasks");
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
                    "Start each task once the task with the same index in this job has succeeded",
                    options.after_each)
        ->take_all();
    if (app.get_name() == "run")
        app.add_flag("--login", options.at_front_end,
                     "Instead of submitting a job, run one short command on the login node of --site");
    add_environment_options(app, options);
    add_file_options(app, options);
}

void add_command_that_submits(Grammar& grammar, Text name, Text help, int (*action)(const SubmitOptions&)) {
    CLI::App& command = *grammar.app.add_subcommand(name, help);
    add_submit_options(command, grammar.submit_options);
    grammar.actions[&command] = [&grammar, action] { return action(grammar.submit_options); };
}

}  // namespace

void add_submit_command(Grammar& grammar) {
    add_command_that_submits(grammar, "submit", "Submit a job and print its id, without waiting for it",
                             submit);
}

void add_run_command(Grammar& grammar) {
    add_command_that_submits(grammar, "run",
                             "Submit a job, wait for it, and print its output in task order\n"
                             "Ctrl-C cancels the job.",
                             run);
}

}  // namespace htcgrid::cli
