#include "cli/commands/job_commands.hpp"
#include "cli/commands/submit_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "cli/gateway/targets.hpp"
#include "cli/submission/batch_job_launchers.hpp"
#include "cli/submission/script_file.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/model/work_digest.hpp"
#include "workflow/dag/compile.hpp"
#include "workflow/dag/versions.hpp"

namespace htcgrid::cli {
namespace {

struct LoadedDag {
    fs::path directory;
    workflow::DagSize size;
    std::string dot;
    JobDescription job;
    workflow::Warnings warnings;

    std::vector<std::string> repeated;  ///< The nodes that were done in the earlier run, and will run again.
};

/// Maps the name of each DAG node that is done to its version.
using DoneNodes = std::map<std::string, std::optional<std::string>>;

/// The options for loading a DAG that do not depend on its directory.
struct LoadOptions {
    bool is_dry_run = false;
    DoneNodes done;
    std::string remote_site;
    std::string context;  ///< A digest of the given variables. Without it the nodes get no versions.
    fs::path copy;        ///< Where a remote gateway is to have the DAG's directory.
};

/// The digest is stored, so it is keyed: otherwise a reader of the database could test guesses at a variable.
std::string variables_digest(const JobDescription& job, api::Gateway& gateway) {
    return keyed_digest(gateway.account().digest_key, FieldDigest{}.add(given_variables(job)).finish());
}

/// A resumed workflow on a remote gateway starts from the files here, so the earlier results must be among
/// them.
void check_files_returned(api::Gateway& gateway, JobId job) {
    if (!gateway.output_files({job}, {}, true).files.empty())
        refuse("the results of job {} are still at the gateway", number(job),
               Remedy{"get them with 'htcgrid fetch {}'", number(job)});
    const TaskPage failed = gateway.tasks(job, {.limit = limits::page_rows, .state = TaskState::failed});
    const auto has_lost_output = [](const TaskStatus& task) { return task.reason == Reason::output; };
    const bool was_stopped = gateway.status(job).state == TaskState::cancelled ||
                             std::ranges::any_of(failed.tasks, has_lost_output);
    if (was_stopped && gateway.output_files({job}, {}, false).files.empty())
        refuse("job {} has not returned its files", number(job),
               Remedy{"let it finish with 'htcgrid retry --cancelled {}'", number(job)});
}

DoneNodes nodes_done_in(api::Gateway& gateway, JobId job) {
    if (!gateway.status(job).workflow || !has_ended(gateway.status(job).state))
        refuse("--resume takes a workflow that has ended, and job {} is not such a workflow", number(job));
    DoneNodes done;
    for (std::optional<TaskIndex> next = 0; next;) {
        const TaskPage page =
            gateway.tasks(job, {.from = *next, .limit = limits::page_rows, .state = TaskState::done});
        for (const TaskStatus& task : page.tasks) done[task.line.value_or("")] = task.version;
        next = page.next;
    }
    if (!gateway.transport().is_local() && !done.empty()) check_files_returned(gateway, job);
    return done;
}

LoadedDag load_dag(const DagCommand& command, const JobDescription& job, const fs::path& directory,
                   const LoadOptions& load) {
    LoadedDag loaded{directory};
    workflow::Dag dag = workflow::read_dag(fs::absolute(command.file), directory, loaded.warnings);
    const std::string definition = workflow::definition_of(dag);
    workflow::NodeVersions versions;
    if (!load.context.empty()) versions.assign(dag, load.context, job.environment);
    JobDescription base = job;
    base.directory = directory;
    base.tasks_digest = definition;
    if (!job.key.empty()) base.sources = versions.sources();
    loaded.repeated = workflow::keep_done_nodes(dag, load.done);
    loaded.size = workflow::size_of(dag);
    if (command.dot) loaded.dot = workflow::to_dot(dag);
    workflow::DagOptions options{.directory = directory,
                                 .environment = dag.environment,

                                 .checks_programs = !load.is_dry_run,
                                 .allows_missing = command.allows_missing,
                                 .site = load.remote_site};
    if (!load.copy.empty())
        options.relocation =
            workflow::Relocation{(directory / "").lexically_normal().parent_path(), load.copy};
    options.environment.insert(job.environment.begin(), job.environment.end());
    loaded.job = workflow::compile_dag(std::move(dag), std::move(base), options, loaded.warnings);
    return loaded;
}

/// Looks for the DAG's files from the current directory, as DAGMan does, and then from the DAG's own.
LoadedDag load_with_fallback(const DagCommand& command, const JobDescription& job,
                             const SubmitOptions& options, const LoadOptions& load) {
    const fs::path dag_directory = fs::absolute(command.file).lexically_normal().parent_path();
    std::exception_ptr first_error;
    for (const fs::path& directory : {fs::path{job.directory}, dag_directory}) {
        try {
            return load_dag(command, job, directory, load);
        } catch (const Error&) {
            if (!first_error) first_error = std::current_exception();
            if (!options.job.directory.empty() || dag_directory == job.directory) break;
        }
    }
    std::rethrow_exception(first_error);
}

/// Uploads the DAG's directory for a remote gateway, and has the job run in a copy of it.
void send_directory(api::Gateway& gateway, LoadedDag& loaded, const fs::path& copy) {
    const fs::path directory = fs::weakly_canonical(loaded.directory);
    const fs::path prefix = directory.lexically_relative(fs::current_path());
    if (!stays_inside(prefix.native()))
        refuse("the results come back below the current directory, so run the command in {}",
               quote(directory.native()));
    const fs::path home = fs::weakly_canonical(environment_variable("HOME").value_or("/"));
    if (stays_inside(home.lexically_relative(directory).native()))
        refuse("all of {} would be copied to the gateway, including your home directory",
               quote(directory.native()), Remedy{"give the workflow a directory of its own"});
    workflow::DirectoryListing listing = workflow::list_for_copy(directory);
    note(fmt::format("htcgrid: copying {} of {} to the gateway ({})",
                     count_of(std::ssize(listing.files), "file"), quote(directory.native()),
                     format_size(listing.bytes)));
    for (InputFile& file : listing.files) file.digest = api::upload_file(gateway, directory / file.name);
    workflow::add_copy_tasks(loaded.job, copy, std::move(listing), prefix);
    loaded.job.directory.clear();
}

}  // namespace

int dag(const DagCommand& command, const SubmitOptions& options) {
    api::Gateway gateway = api::Gateway::from_environment();
    BatchJobLaunchers launchers{gateway, options.job.site, command.wait && !options.dry_run};
    Submission submission = workflow_submission(command.file, options, gateway.transport().is_local());
    LoadOptions load{.is_dry_run = options.dry_run};
    if (command.resume_from)
        load.done = nodes_done_in(gateway, resolve_target(gateway, *command.resume_from).job);
    // For a remote site, the DAG nodes run here with the files, and submit their jobs to that site.
    const bool is_remote = locality_of(submission.job, gateway) == Locality::remote_site;
    if (is_remote) load.remote_site = std::exchange(submission.job.site, local_site);
    if (const Home* const home = gateway.transport().home(); home != nullptr && !options.dry_run) {
        // A DAG with a mistake must not start the gateway.
        if (!home->is_up()) load_with_fallback(command, submission.job, options, load);
        ensure_up(*home);
    }
    if (command.resume_from || !options.dry_run) load.context = variables_digest(submission.job, gateway);
    if (!gateway.transport().is_local())
        load.copy = fs::path{options.dry_run ? "/" : gateway.account().scratch} / "htcgrid-workflows" /
                    random_token();
    LoadedDag loaded = load_with_fallback(command, submission.job, options, load);
    if (loaded.directory != submission.job.directory && load.copy.empty()) {
        note(fmt::format("htcgrid: the workflow's files are not here but in {}, so it runs there",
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
        if (options.json) print_line(api::to_json(api::NamedCounts{{"nodes", nodes}, {"edges", edges}}));
        if (!command.dot && !options.json)
            print_line(fmt::format("{}, {}", count_of(nodes, "node"), count_of(edges, "edge")));
        return exit_success;
    }
    if (!load.copy.empty()) send_directory(gateway, loaded, load.copy);
    submission.job = std::move(loaded.job);
    launchers.take_job(submission.job, submission.runs_here);
    complete_submission(gateway, submission, options);
    const api::Submitted submitted = send_submission(gateway, std::move(submission));
    launchers.follow(submitted.id);
    return print_id_and_wait(gateway, submitted, command.wait, options.json);
}

}  // namespace htcgrid::cli
