// The options of `dag`, `couple`, `campaign` and `farm`.
#include "cli/commands/submit_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/main/job_options.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

constexpr const char* dag_examples = R"(Examples:
  htcgrid dag flow.dag --wait
  htcgrid why last                                which node failed, and why?
  htcgrid retry last                              run the failed nodes again, and continue
  htcgrid dag flow.dag --dot | dot -Tsvg > flow.svg)";

constexpr const char* couple_examples = R"(Examples:
  htcgrid couple climate.toml --dry-run           which component would run where?
  htcgrid couple climate.toml --begin 22:00 --wait
  htcgrid cat last.ocean)";

constexpr const char* campaign_examples = R"(Examples:
  htcgrid campaign climate.toml --dry-run         show the best placement, and the time it needs
  htcgrid campaign climate.toml                   start, or continue from the last restart files
  htcgrid campaign climate.toml --status
  htcgrid campaign climate.toml --stop)";

constexpr const char* farm_examples =
    R"(A shard is one piece of the input. The program reads its shard from standard input, or from the file
that replaces {} in its arguments. It prints its result, or writes it to the file that replaces {out}.
After an interruption or a failure, run the same command again: it runs only the missing shards.

Examples:
  htcgrid farm -i input.faa -o out.tsv -- blastp -db ref -outfmt 6
  htcgrid farm -i reads.fq.gz -o out.paf --size 50M --cpus 4 -- minimap2 -t 4 ref.mmi {})";

void add_dag_options(CLI::App& app, DagCommand& command, SubmitOptions& options) {
    app.footer(dag_examples);
    add_argument(app, "FILE", command.file, "The DAG file, in the language of HTCondor's DAGMan");
    app.add_flag("--json", options.json, "Print JSON");
    app.add_flag("--wait", command.wait, "Wait for the workflow to end. It continues if you stop waiting");
    app.add_flag(
        "--dry-run", options.dry_run,
        "Submit nothing: check the DAG, and count its nodes and edges. Its programs need not exist yet");
    app.add_flag("--dot", command.dot, "Like --dry-run, but print the graph for Graphviz")
        ->excludes("--json")
        ->each([&](Text) { options.dry_run = true; });
    add_text_option(app, "--resume", "JOB",
                    "Skip the DAG nodes that succeeded in this earlier job and have not changed",
                    command.resume_from);
    app.add_flag("--allow-missing", command.allows_missing,
                 "Accept files that do not exist yet, because an earlier DAG node will create them");
    add_resource_options(app, options.job, "What each DAG node needs, unless its submit file says otherwise");
    add_scheduling_options(app, options);
    add_environment_options(app, options);
}

void add_couple_options(CLI::App& app, CoupleCommand& command, SubmitOptions& options) {
    app.footer(couple_examples);
    JobDescription& job = options.job;
    add_argument(app, "FILE", command.file,
                 "A TOML file that describes the programs (components) and their connections");
    app.add_flag("--json", options.json, "Print JSON");
    app.add_flag("--wait", command.wait, "Wait for the job to end, and fetch its output files");
    app.add_flag("--dry-run", options.dry_run,
                 "Submit nothing: check the file, and show which component would run where");
    add_parsed_option(app, "--begin", "TIME",
                      "Start no earlier than this time, such as 18:00, 2030-01-31T18:00 or +2h",
                      [&](Text text) { command.begin = parse_future_time(text, time_now()); });
    add_time_option(app, "--timeout",
                    "Give up if the components' batch jobs are not all running after this long (default: 1h)",
                    command.timeout);
    add_time_limit_option(app, "A time limit for each component", job);
    add_parsed_option(app, "--name", "NAME", "A name for the job, which 'htcgrid list' shows",
                      [&](Text text) { job.name = printable(text); });
    add_text_option(app, "--project", "NAME",
                    "The project to charge, which the scheduler gets as its account", job.project);
    add_text_option(app, "--site", "NAME,...", "The sites for those components that name no site in the file",
                    job.site);
    add_parent_options(app, options);
    add_variables_option(app, options.variables);
}

void add_campaign_options(CLI::App& app, CampaignCommand& command) {
    app.footer(campaign_examples);
    add_argument(app, "FILE", command.file,
                 "A TOML file that describes the programs (components), the sites and the goal");
    app.add_flag("--wait", command.wait, "Wait for the campaign to end. It continues if you stop waiting");
    app.add_flag("--dry-run", command.dry_run,
                 "Submit nothing: check the file, and show the best placement of the components")
        ->excludes("--wait");
    app.add_flag("--status", command.shows_status,
                 "Submit nothing: show the campaign's progress, and what has run where")
        ->excludes("--wait", "--dry-run");
    app.add_flag("--stop", command.stops,
                 "Stop the campaign, after it has saved its restart files, and release its batch jobs")
        ->excludes("--wait", "--dry-run", "--status", "--json");
    app.add_flag(director_flag, command.is_director)->group("");
}

void add_farm_options(CLI::App& app, FarmCommand& command, SubmitOptions& options) {
    app.footer(farm_examples);
    app.prefix_command();
    add_text_option(
        app, "-i,--input", "FILE",
        "The input: FASTA, FASTQ, CSV or lines of text, which may be compressed; - is standard input",
        command.input)
        ->required();
    add_text_option(app, "-o,--output", "FILE",
                    "The file that gets the results of all shards, in the order of the input", command.output)
        ->required();
    add_number_option(app, "--records", command.records, 1, highest_index,
                      "The number of records in each shard (default: 32)");
    add_parsed_option(app, "--size", "SIZE",
                      "The size of each shard, such as 1M. Its number of records is then limited only if you "
                      "also give --records",
                      [&](Text text) { command.size = above_zero(parse_size(text)); });
    add_parsed_option(
        app, "--format", "FORMAT",
        "The format of the input: fasta, fastq, csv or lines (by default it is guessed from the input's "
        "first bytes and name)",
        [&](Text text) { command.format = parse_name<workflow::RecordFormat>(lower_case(text)); });
    add_number_option(app, "--header", command.header, 0, highest_index,
                      "Repeat the input's first N lines in each shard, and keep one header in the output");
    add_number_option(app, "--output-header", command.output_header, 0, highest_index,
                      "The number of header lines that the program prints, if that differs from --header");
    add_number_option(app, "--retries", command.retries, 0, limits::retries,
                      "Run a failed shard again up to N times (default: 2)");
    add_number_option(app, "--max-failures", options.job.max_failures, 1, limits::failed_shards,
                      "Stop once N shards have failed (default: 100)");
    add_shell_option(app, options.job);
    app.add_flag("--restart", command.restarts,
                 "Start from the beginning, instead of resuming an earlier run");
    add_text_option(app, "--key", "KEY",
                    "Make the command safe to repeat: once the farm has finished, the same command with the "
                    "same key runs nothing",
                    command.key);
    add_text_option(app, "--status", "FILE", "Keep the farm's progress in this file, as JSON",
                    command.status_file);
    app.add_flag("--json", options.json, "Print the farm's final status as JSON");
    add_resource_options(app, options.job, "What each shard needs");
    add_container_options(app, options.job);
    add_placement_options(app, options.job);
    add_environment_options(app, options);
    add_text_option(app, "--send", "PATH",
                    "Copy this file or directory into the temporary (scratch) directory in which each shard "
                    "runs (repeatable)",
                    options.inputs)
        ->take_all();
}

/// Adds a command that has options of its own beside those of a submission.
template <class Own>
void add_workflow(Grammar& grammar, Text name, Text help,
                  void (*add_options)(CLI::App&, Own&, SubmitOptions&),
                  int (*action)(const Own&, const SubmitOptions&)) {
    const auto own = std::make_shared<Own>();
    CLI::App& command = *grammar.app.add_subcommand(name, help);
    add_options(command, *own, grammar.submit_options);
    grammar.actions[&command] = [&grammar, own, action] { return action(*own, grammar.submit_options); };
}

}  // namespace

void add_workflow_commands(Grammar& grammar) {
    add_workflow(grammar, "dag", "Submit a workflow of dependent tasks from a DAGMan file, and print its id",
                 add_dag_options, dag);
    add_workflow(grammar, "couple",
                 "Start several programs at the same moment, at one site or several\n"
                 "The programs, such as an ocean model and an atmosphere model, form one coupled job. The "
                 "command prints the job's id.",
                 add_couple_options, couple);
    const auto [app, options] =
        grammar.add(grammar.app, "campaign",
                    "Run a long simulation through many batch jobs, continuing from its restart files\n"
                    "A campaign keeps coupled programs running for longer than any queue allows, at one site "
                    "or several. The command prints the job's id.",
                    campaign);
    add_campaign_options(app, options);
    add_workflow(grammar, "farm", "Split a large input, run a program on each piece, and merge the results",
                 add_farm_options, farm);
}

}  // namespace htcgrid::cli
