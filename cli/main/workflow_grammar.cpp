// The options of `dag`, `couple`, `campaign` and `farm`.
#include "cli/commands/submit_commands.hpp"
#include "cli/main/job_options.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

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

void add_dag_options(CLI::App& app, DagCommand& command, SubmitOptions& options) {
    app.footer(dag_examples);
    add_argument(app, "FILE", command.file, "In DAGMan's language");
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
    add_argument(app, "FILE", command.file, "In TOML: the components, and their connections");
    app.add_flag("--json", options.json, "Print JSON");
    app.add_flag("--wait", command.wait, "Wait for it to end, and fetch its outputs");
    app.add_flag("--dry-run", options.dry_run, "Only check it, and show which component would run where");
    add_parsed_option(app, "--begin", "TIME", "Not before this: 18:00, 2030-01-31T18:00 or +2h",
                      [&](Text text) { command.begin = parse_future_time(text, time_now()); });
    add_time_option(app, "--timeout", "Give up unless all allocations are running after so long (1h)",
                    command.timeout);
    add_time_limit_option(app, "A time limit for each component", job);
    add_parsed_option(app, "--name", "NAME", "A name to show",
                      [&](Text text) { job.name = printable(text); });
    add_text_option(app, "--project", "NAME", "The project to run under", job.project);
    add_text_option(app, "--site", "NAME,...", "For the components that name none", job.site);
    add_parent_options(app, options);
    add_variables_option(app, options.variables);
}

void add_campaign_options(CLI::App& app, CampaignCommand& command) {
    app.footer(campaign_examples);
    add_argument(app, "FILE", command.file, "In TOML: the components, their queues and the goal");
    app.add_flag("--wait", command.wait, "Wait for it to end; it goes on if you stop waiting");
    app.add_flag("--dry-run", command.dry_run, "Only check it, and show the best layout")->excludes("--wait");
    app.add_flag("--status", command.shows_status, "Only show what has run where")
        ->excludes("--wait", "--dry-run");
    app.add_flag("--stop", command.stops, "Have it save its restart files, and let its allocations go")
        ->excludes("--wait", "--dry-run", "--status", "--json");
    app.add_flag(director_flag, command.is_director)->group("");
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
    add_text_option(app, "--key", "KEY", "Once it has finished, the same command with this key runs nothing",
                    command.key);
    add_text_option(app, "--status", "FILE", "Keep its progress here, as JSON", command.status_file);
    app.add_flag("--json", options.json, "Print that JSON at the end");
    add_resource_options(app, options.job, "What each shard needs");
    add_container_options(app, options.job);
    add_placement_options(app, options.job);
    add_environment_options(app, options);
    add_text_option(app, "--send", "PATH",
                    "Send a file or directory to each shard's scratch directory (repeatable)", options.inputs)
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
    add_workflow(grammar, "dag", "Submit a DAGMan workflow, and print its id", add_dag_options, dag);
    add_workflow(grammar, "couple",
                 "Start coupled programs together, at one site or several, and print the job's id",
                 add_couple_options, couple);
    const auto [app, options] = grammar.add(
        grammar.app, "campaign",
        "Keep coupled programs going across allocations and sites, and print the job's id", campaign);
    add_campaign_options(app, options);
    add_workflow(grammar, "farm", "Run a program on each piece of a large input, and merge its output",
                 add_farm_options, farm);
}

}  // namespace htcgrid::cli
