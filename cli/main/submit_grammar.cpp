#include "cli/main/submit_grammar.hpp"

#include <cctype>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/amounts.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

constexpr const char* submit_examples =
    R"(No shell is involved without --shell. With many tasks, {} in an argument or a path becomes the index or
the line.

Examples:
  htcgrid COMMAND --array 1-100 --time 10m --memory 2G -- ./simulate --seed {}
  ls *.fastq | htcgrid COMMAND --each-line - --stdout {}.count -- wc -l {}
  htcgrid COMMAND --commands jobs.txt --retries 2
  htcgrid COMMAND --file job.sh
  htcgrid COMMAND --after last --shell 'cat *.count > all.txt'
  htcgrid COMMAND --array 1-9 --input in/{}.txt --output out/{}.txt -- sort -o out/{}.txt in/{}.txt)";

constexpr const char* dag_examples = R"(Examples:
  htcgrid dag flow.dag --wait
  htcgrid why last                                which node failed, and why?
  htcgrid retry last                              go on from there
  htcgrid dag flow.dag --dot | dot -Tsvg > flow.svg)";

constexpr const char* couple_examples = R"(Examples:
  htcgrid couple climate.toml --dry-run           which component would run where?
  htcgrid couple climate.toml --begin 22:00 --wait
  htcgrid cat last.ocean)";

constexpr const char* campaign_examples = R"(Examples:
  htcgrid campaign climate.toml --dry-run         the best layout, and how long it should take
  htcgrid campaign climate.toml                   start, or go on from the last restart files
  htcgrid campaign climate.toml --status
  htcgrid campaign climate.toml --stop)";

constexpr const char* farm_examples =
    R"(The program gets each shard on its standard input, or as the file {}. It prints its result, or writes it
to the file {out}. After any interruption, and after failures, the same command goes on with what is missing.

Examples:
  htcgrid farm -i input.faa -o out.tsv -- blastp -db ref -outfmt 6
  htcgrid farm -i reads.fq.gz -o out.paf --size 50M --cpus 4 -- minimap2 -t 4 ref.mmi {})";

template <class Limit>
Limit above_zero(Limit limit) {
    if (limit == Limit{}) refuse("no task could keep to 0; for no limit, leave the option out");
    return limit;
}

CLI::Option* add_shell_option(CLI::App& app, JobDescription& job) {
    return add_text_option(app, "--shell", "COMMAND",
                           "Run this with bash, in place of a program; {} stays text", job.shell);
}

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
    add_text_option(app, "--file", "FILE",
                    "A batch script, an HTCondor submit file, RSL or XML; other options override it",
                    options.file)
        ->excludes(lines, commands, tasks);
    if (app.get_name() != "submit") return;
    app.add_flag("--open", job.open, "Let the job take more tasks, until 'htcgrid close'")
        ->excludes("--file");
    add_text_option(app, "--into", "JOB",
                    "Add the tasks to that job, which is open or is the calling task's own", options.into);
}

/// Cores, memory and GPUs may be named like any other resource.
void read_resource(Resources& needs, Text text) {
    const auto [name, amount] = split_resource(text);
    if (name == "cpus") {
        needs.cpus = to_integer<int>(amount).value_or(0);
        if (needs.cpus < 1) refuse("{} is not a whole number of cores", quote(amount));
    } else if (name == "memory") {
        needs.memory = above_zero(parse_size(amount));
    } else {
        check_resource_name(name);
        const double number = to_number(to_amount(parse_number(amount), name));
        (name == gpu_resource ? needs.gpus : needs.named[name]) = number;
    }
}

void add_resource_options(CLI::App& app, JobDescription& job, Text heading) {
    Resources& needs = job.resources;
    app.option_defaults()->group(heading);
    add_number_option(app, "--cpus", needs.cpus, 1, largest_count, "Cores (1)");
    add_parsed_option(
        app, "--memory", "SIZE",
        app.get_name() == "dag" ? "Memory, such as 4G" : "Memory, such as 4G; a task that takes more fails",
        [&](Text text) { needs.memory = above_zero(parse_size(text)); });
    add_parsed_option(app, "--gpus", "N", "GPUs, or a fraction of one such as 0.25 (0)",
                      [&](Text text) { read_resource(needs, "gpus=" + text); });
    add_parsed_option(app, "--resource", "NAME=AMOUNT",
                      "A resource that nodes offer, or a pool such as licences (repeatable)",
                      [&](Text text) { read_resource(needs, text); })
        ->take_all();
    add_parsed_option(app, "--time", "TIME", "A time limit, such as 90s, 1h30m or 01:30:00",
                      [&](Text text) { needs.time = above_zero(parse_duration(text)); });
    add_parsed_option(app, "--mode", "vn|co", "vn shares a node (the default); co takes it whole",
                      [&](Text text) { needs.mode = parse_name<NodeMode>(lower_case(text)); });
    app.add_flag("--pin", job.pin, "Bind each task to its cores");
}

void add_allocation_options(CLI::App& app, JobDescription& job) {
    add_number_option(app, "--nodes", job.resources.nodes, 1, largest_count,
                      "Whole nodes, in an allocation of its own; --cpus is then the cores of each")
        ->excludes("--mode")
        ->each([&](Text) {
            job.resources.mode = NodeMode::co;
            job.own_allocation = true;
        });
    add_number_option(app, "--ranks", job.resources.ranks, 1, largest_count,
                      "MPI ranks on each node, which divide its --cpus (one for each)");
    add_parsed_option(app, "--warn", "SIGNAL@TIME", "A signal so long before its time is up, such as USR1@5m",
                      [&](Text text) { job.warning = parse_warning(text); });
}

void add_placement_options(CLI::App& app, JobDescription& job) {
    app.option_defaults()->group("When and where");
    add_parsed_option(app, "--name", "NAME", "A name to show",
                      [&](Text text) { job.name = is_utf8(text) ? text : printable(text); });
    add_text_option(app, "--project", "NAME", "The project to run under", job.project);
    add_text_option(app, "--site", "NAME,...", "Run only at these sites", job.site);
    app.add_flag("--race", job.race,
                 "Queue at all its sites at once, and not only where it should end soonest");
    add_number_option(app, "--priority", job.priority, -limits::priority, limits::priority,
                      "Higher goes first among your jobs (0)");
}

void add_parent_options(CLI::App& app, SubmitOptions& options) {
    add_text_option(app, "--after", "JOB[.INDEX],...", "Start once these are done (repeatable)",
                    options.after)
        ->take_all();
    add_text_option(app, "--after-any", "JOB[.INDEX],...", "Start once these have ended, well or not",
                    options.after_any)
        ->take_all();
    app.add_flag("--hold", options.job.hold, "Start only after 'htcgrid release'");
    add_text_option(app, "--key", "KEY", "Submissions with the same key are one job; other work is refused",
                    options.job.key);
}

template <class Name>
void add_software_options(CLI::App& app, Name& program, JobDescription& job) {
    add_text_option(app, "--program", "NAME[@VERSION]",
                    "A program of the sites' catalogues; 2.1+ is that version or later", program);
    add_text_option(app, "--arch", "NAME", "Processors of this kind, such as x86_64 or aarch64",
                    job.architecture);
}

void add_scheduling_options(CLI::App& app, SubmitOptions& options) {
    JobDescription& job = options.job;
    add_placement_options(app, job);
    add_parent_options(app, options);
    add_number_option(app, "--retries", job.retries, 0, limits::retries,
                      "Run a failed task again up to N times (0)");
    add_number_option(app, "--max-failures", job.max_failures, 1, limits::tasks_per_job,
                      "Cancel the rest once N tasks have failed");
    add_number_option(app, "--max-running", job.max_running, 1, highest_index, "Run only N tasks at a time");
}

void add_environment_options(CLI::App& app, SubmitOptions& options) {
    app.option_defaults()->group("Directory, environment and files");
    add_text_option(app, "--cwd", "DIR", "Run here (the current directory)", options.job.directory);
    add_text_option(app, "--env", "NAME[=VALUE]", "Set a variable (repeatable)", options.variables)
        ->take_all();
    app.add_flag("--clean-env", options.clean_environment,
                 "Pass on none of your variables but those of --env");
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

}  // namespace

void add_submit_options(CLI::App& app, SubmitOptions& options) {
    app.footer(replace_all(submit_examples, "COMMAND", app.get_name()));
    app.prefix_command();
    app.add_flag(
        "--json", options.json,
        app.get_name() == "run" ? "Print the tasks' status as JSON, not their output" : "Print JSON");
    app.add_flag("--dry-run", options.dry_run, "Only check the job, and print it as JSON");
    CLI::Option* const shell = add_shell_option(app, options.job);
    add_task_options(app, options);
    add_resource_options(app, options.job, "What each task needs");
    add_allocation_options(app, options.job);
    add_software_options(app, options.program, options.job);
    app.get_option("--program")->excludes("--commands", "--file");
    shell->excludes("--commands", "--file", "--program");
    add_scheduling_options(app, options);
    if (app.get_name() == "run")
        app.add_flag("--login", options.at_front_end,
                     "Run one short command on the front end of --site, and not as a job");
    add_environment_options(app, options);
    add_file_options(app, options);
}

void add_dag_options(CLI::App& app, DagCommand& command, SubmitOptions& options) {
    app.footer(dag_examples);
    app.add_option("FILE", command.file, "In DAGMan's language")->type_name("")->required();
    app.add_flag("--json", options.json, "Print JSON");
    app.add_flag("--wait", command.wait, "Wait for it to end; it goes on if you stop waiting");
    app.add_flag("--dry-run", options.dry_run,
                 "Only check it, which needs no programs, and count its nodes and edges");
    app.add_flag("--dot", command.dot, "Likewise, and print it for Graphviz")
        ->excludes("--json")
        ->each([&](Text) { options.dry_run = true; });
    add_text_option(app, "--resume", "JOB", "Skip the unchanged nodes that are done in that earlier run",
                    command.resume_from);
    app.add_flag("--allow-missing", command.allows_missing,
                 "Take a missing file for one that a node will make");
    add_resource_options(app, options.job, "What a node needs, unless its submit file says");
    add_scheduling_options(app, options);
    add_environment_options(app, options);
}

void add_couple_options(CLI::App& app, CoupleCommand& command, SubmitOptions& options) {
    app.footer(couple_examples);
    JobDescription& job = options.job;
    app.add_option("FILE", command.file, "In TOML: the components, and their connections")
        ->type_name("")
        ->required();
    app.add_flag("--json", options.json, "Print JSON");
    app.add_flag("--wait", command.wait, "Wait for it to end, and fetch its outputs");
    app.add_flag("--dry-run", options.dry_run, "Only check it, and show which component would run where");
    add_parsed_option(app, "--begin", "TIME", "Not before this: 18:00, 2030-01-31T18:00 or +2h",
                      [&](Text text) { command.begin = parse_future_time(text, time_now()); });
    add_parsed_option(app, "--timeout", "TIME",
                      "Give up unless all allocations are running after so long (1h)",
                      [&](Text text) { command.timeout = parse_duration(text); });
    add_parsed_option(app, "--time", "TIME", "A time limit for each component",
                      [&](Text text) { job.resources.time = above_zero(parse_duration(text)); });
    add_parsed_option(app, "--name", "NAME", "A name to show",
                      [&](Text text) { job.name = printable(text); });
    add_text_option(app, "--project", "NAME", "The project to run under", job.project);
    add_text_option(app, "--site", "NAME,...", "For the components that name none", job.site);
    add_parent_options(app, options);
    add_text_option(app, "--env", "NAME[=VALUE]", "Set a variable (repeatable)", options.variables)
        ->take_all();
}

void add_campaign_options(CLI::App& app, CampaignCommand& command) {
    app.footer(campaign_examples);
    app.add_option("FILE", command.file, "In TOML: the components, their queues and the goal")
        ->type_name("")
        ->required();
    app.add_flag("--json", command.json, "Print JSON");
    app.add_flag("--wait", command.wait, "Wait for it to end; it goes on if you stop waiting");
    app.add_flag("--dry-run", command.dry_run, "Only check it, and show the best layout")->excludes("--wait");
    app.add_flag("--status", command.shows_status, "Only show what has run where")
        ->excludes("--wait", "--dry-run");
    app.add_flag("--stop", command.stops, "Have it save its restart files, and let its allocations go")
        ->excludes("--wait", "--dry-run", "--status", "--json");
    app.add_flag(director_flag, command.is_director)->group("");
}

void add_cluster_options(CLI::App& app, Options& options) {
    JobDescription& job = options.needs;
    add_text_option(app, "--site", "NAME", "A batch site (the only one)", job.site);
    add_number_option(app, "--nodes", job.resources.nodes, 1, limits::nodes, "Whole nodes (1)");
    add_parsed_option(app, "--time", "TIME", "It ends by itself after so long (as long as the site allows)",
                      [&](Text text) { job.resources.time = above_zero(parse_duration(text)); });
    add_parsed_option(app, "--timeout", "TIME",
                      "Give up unless it is ready after so long, with exit status 3",
                      [&](Text text) { options.timeout = parse_duration(text); });
    add_text_option(app, "--project", "NAME", "The project to run under", job.project);
    add_text_option(app, "--env", "NAME[=VALUE]", "Set a variable (repeatable)", options.variables)
        ->take_all();
}

void add_discovery_options(CLI::App& app, Options& options) {
    add_resource_options(app, options.needs, "What each task needs");
    add_allocation_options(app, options.needs);
    add_software_options(app, options.program, options.needs);
    for (const char* const unused : {"--pin", "--warn"}) app.remove_option(app.get_option(unused));
}

void add_farm_options(CLI::App& app, FarmCommand& command, SubmitOptions& options) {
    app.footer(farm_examples);
    app.prefix_command();
    add_text_option(app, "-i,--input", "FILE",
                    "FASTA, FASTQ, CSV or lines, perhaps compressed; - is standard input", command.input)
        ->required();
    add_text_option(app, "-o,--output", "FILE", "For all that the program prints, in the input's order",
                    command.output)
        ->required();
    add_number_option(app, "--records", command.records, 1, highest_index, "In each shard (32)");
    add_parsed_option(app, "--size", "SIZE",
                      "Cut by size instead, such as 1M, or by whichever is reached first",
                      [&](Text text) { command.size = above_zero(parse_size(text)); });
    add_parsed_option(
        app, "--format", "FORMAT", "fasta, fastq, csv or lines (by the input's beginning and name)",
        [&](Text text) { command.format = parse_name<workflow::RecordFormat>(lower_case(text)); });
    add_number_option(app, "--header", command.header, 0, highest_index,
                      "Repeat the input's first N lines in each shard, and keep one header in the output");
    add_number_option(app, "--output-header", command.output_header, 0, highest_index,
                      "The lines of header that the program prints, if not as many");
    add_number_option(app, "--retries", command.retries, 0, limits::retries,
                      "Run a failed shard again up to N times (2)");
    add_number_option(app, "--max-failures", options.job.max_failures, 1, limits::failed_shards,
                      "Stop once N shards have failed (100)");
    add_shell_option(app, options.job);
    app.add_flag("--restart", command.restarts, "Start over, in place of resuming");
    add_text_option(app, "--status", "FILE", "Keep its progress here, as JSON", command.status_file);
    app.add_flag("--json", options.json, "Print that JSON at the end");
    add_resource_options(app, options.job, "What each shard needs");
    add_placement_options(app, options.job);
    add_environment_options(app, options);
}

}  // namespace htcgrid::cli
