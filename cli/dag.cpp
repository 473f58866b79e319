#include "cli/commands.hpp"
#include "cli/script_file.hpp"
#include "cli/terminal.hpp"
#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/program.hpp"
#include "libhtcgrid/system/work_digest.hpp"
#include "workflow/dag/steps.hpp"
#include "workflow/dag/versions.hpp"

namespace htcgrid::cli {
namespace {

struct Loaded {
    fs::path directory;
    workflow::DagSize size;
    std::string dot;
    std::string plan;
    workflow::Warnings warnings;
    std::vector<SourceFile> sources;
    std::vector<std::string> repeated;  ///< The nodes that were done in the earlier run, and will run again.
};

/// By name, with their versions.
using DoneNodes = std::map<std::string, std::optional<std::string>>;

/// What a DAG is loaded with, wherever its files are.
struct LoadOptions {
    bool is_dry_run = false;
    DoneNodes done;
    std::string far_site;
    std::string context;  ///< A digest of the given variables. Without it the nodes get no versions.
};

/// The digest is stored, so it is keyed: otherwise a reader of the database could test guesses at a variable.
std::string context_of(const JobDescription& job, api::Gateway& gateway) {
    return keyed_digest(gateway.account().digest_key, FieldDigest{}.add(given_variables(job)).finish());
}

DoneNodes nodes_done_in(api::Gateway& gateway, JobId job) {
    if (!gateway.status(job).workflow || !has_ended(gateway.status(job).state))
        refuse("--resume takes a workflow that has ended, and job {} is none", number(job));
    DoneNodes done;
    for (std::optional<TaskIndex> next = 0; next;) {
        const TaskPage page =
            gateway.tasks(job, {.from = *next, .limit = limits::page_rows, .state = TaskState::done});
        for (const TaskStatus& task : page.tasks) done[task.line.value_or("")] = task.version;
        next = page.next;
    }
    return done;
}

Loaded load_dag(const DagCommand& command, const JobDescription& job, const fs::path& directory,
                const LoadOptions& load) {
    Loaded loaded{directory};
    workflow::Dag dag = workflow::read_dag(fs::absolute(command.file), directory, loaded.warnings);
    const std::string definition = workflow::definition_of(dag);
    workflow::NodeVersions versions;
    if (!load.context.empty()) versions.assign(dag, load.context, job.environment);
    if (!job.key.empty()) loaded.sources = versions.sources();
    loaded.repeated = workflow::keep_done_nodes(dag, load.done);
    loaded.size = workflow::size_of(dag);
    if (command.dot) loaded.dot = workflow::to_dot(dag);
    workflow::DagOptions options{.directory = directory,
                                 .environment = dag.environment,
                                 .defaults = workflow::share_of(job.resources),
                                 .retries = job.retries,
                                 .checks_programs = !load.is_dry_run,
                                 .allows_missing = command.allows_missing,
                                 .site = load.far_site};
    options.environment.insert(job.environment.begin(), job.environment.end());
    wire::Plan plan = workflow::plan_dag(std::move(dag), options, loaded.warnings);
    plan.set_definition(definition);
    loaded.plan = workflow::encode(plan);
    return loaded;
}

/// DAGMan looks for files from the current directory. If that fails, the DAG's own is worth a try.
Loaded load_from_likeliest(const DagCommand& command, const JobDescription& job, const SubmitOptions& options,
                           const LoadOptions& load) {
    const fs::path beside = fs::absolute(command.file).lexically_normal().parent_path();
    std::exception_ptr first_error;
    for (const fs::path& directory : {fs::path{job.directory}, beside}) {
        try {
            return load_dag(command, job, directory, load);
        } catch (const Error&) {
            if (!first_error) first_error = std::current_exception();
            if (!options.job.directory.empty() || beside == job.directory) break;
        }
    }
    std::rethrow_exception(first_error);
}

}  // namespace

int dag(const DagCommand& command, const SubmitOptions& options) {
    api::Gateway gateway = api::Gateway::from_environment();
    Submission submission = workflow_submission(command.file, options, gateway.transport().is_local());
    LoadOptions load{.is_dry_run = options.dry_run};
    if (command.resumes) load.done = nodes_done_in(gateway, resolve(gateway, *command.resumes).job);
    // The nodes stay here with the files, and send their jobs there.
    const bool is_far = distance_of(submission.job, gateway) == Distance::remote_site;
    if (is_far) load.far_site = std::exchange(submission.job.site, local_site);
    if (const Home* const home = gateway.transport().home(); home != nullptr && !options.dry_run) {
        // A DAG with a mistake must not start the gateway.
        if (!home->is_up()) load_from_likeliest(command, submission.job, options, load);
        ensure_up(*home);
    }
    if (command.resumes || !options.dry_run) load.context = context_of(submission.job, gateway);
    Loaded loaded = load_from_likeliest(command, submission.job, options, load);
    if (loaded.directory != submission.job.directory) {
        note(fmt::format("htcgrid: its files are not here but in {}, so it runs there",
                         quote(loaded.directory.native())));
    }
    print_warnings(loaded.warnings);
    if (!loaded.repeated.empty()) {
        note(
            fmt::format("htcgrid: {} that had been done will run again, since a command, script or variable "
                        "has changed. The first is {}",
                        count_of(std::ssize(loaded.repeated), "node"), quote(loaded.repeated.front())));
    }
    if (options.dry_run) {
        const auto [nodes, edges] = loaded.size;
        if (command.dot) print(loaded.dot);
        if (options.json) print_line(fmt::format(R"({{"nodes":{},"edges":{}}})", nodes, edges));
        if (!command.dot && !options.json)
            print_line(fmt::format("{}, {}", count_of(nodes, "node"), count_of(edges, "edge")));
        return exit_success;
    }
    submission.job.directory = loaded.directory;
    submission.job.sources = std::move(loaded.sources);
    submission.plan = std::move(loaded.plan);
    complete(gateway, submission, options);
    return announce(gateway, send(gateway, std::move(submission)), command.wait, options.json);
}

}  // namespace htcgrid::cli
