#include "cli/commands.hpp"
#include "cli/script_file.hpp"
#include "cli/terminal.hpp"
#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/program.hpp"
#include "workflow/dag/steps.hpp"

namespace htcgrid::cli {
namespace {

struct Loaded {
    fs::path directory;
    workflow::DagSize size;
    std::string dot;
    std::string plan;
    workflow::Warnings warnings;
};

using NodeNames = std::set<std::string>;

NodeNames nodes_done_in(api::Gateway& gateway, JobId job) {
    if (!gateway.status(job).workflow || !has_ended(gateway.status(job).state))
        refuse("--resume takes a workflow that has ended, and job {} is none", number(job));
    NodeNames done;
    for (std::optional<TaskIndex> next = 0; next;) {
        const TaskPage page =
            gateway.tasks(job, {.from = *next, .limit = limits::page_rows, .state = TaskState::done});
        for (const TaskStatus& task : page.tasks) done.insert(task.line.value_or(""));
        next = page.next;
    }
    return done;
}

Loaded load_dag(const DagCommand& command, const JobDescription& job, const fs::path& directory,
                bool is_dry_run, const NodeNames& done, const std::string& far_site) {
    Loaded loaded{directory};
    workflow::Dag dag = workflow::read_dag(fs::absolute(command.file), directory, loaded.warnings);
    mark_done(dag, done);
    loaded.size = workflow::size_of(dag);
    if (command.dot) loaded.dot = workflow::to_dot(dag);
    workflow::DagOptions options{.directory = directory,
                                 .environment = dag.environment,
                                 .defaults = workflow::share_of(job.resources),
                                 .retries = job.retries,
                                 .checks_programs = !is_dry_run,
                                 .allows_missing = command.allows_missing,
                                 .site = far_site};
    options.environment.insert(job.environment.begin(), job.environment.end());
    loaded.plan = workflow::encode(workflow::plan_dag(std::move(dag), options, loaded.warnings));
    return loaded;
}

/// DAGMan looks for files from the current directory. If that fails, the DAG's own is worth a try.
Loaded load_from_likeliest(const DagCommand& command, const JobDescription& job, const SubmitOptions& options,
                           const NodeNames& done, const std::string& far_site) {
    const fs::path beside = fs::absolute(command.file).lexically_normal().parent_path();
    std::exception_ptr first_error;
    for (const fs::path& directory : {fs::path{job.directory}, beside}) {
        try {
            Loaded loaded = load_dag(command, job, directory, options.dry_run, done, far_site);
            if (first_error)
                note(fmt::format("htcgrid: its files are not here but in {}, so it runs there",
                                 quote(beside.native())));
            return loaded;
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
    const NodeNames done =
        command.resumes ? nodes_done_in(gateway, resolve(gateway, *command.resumes).job) : NodeNames{};
    // The nodes stay here with the files, and send their jobs there.
    const bool is_far = distance_of(submission.job, gateway) == Distance::remote_site;
    const std::string far_site = is_far ? std::exchange(submission.job.site, local_site) : "";
    Loaded loaded = load_from_likeliest(command, submission.job, options, done, far_site);
    print_warnings(loaded.warnings);
    if (options.dry_run) {
        const auto [nodes, edges] = loaded.size;
        if (command.dot) print(loaded.dot);
        if (options.json) print_line(fmt::format(R"({{"nodes":{},"edges":{}}})", nodes, edges));
        if (!command.dot && !options.json)
            print_line(fmt::format("{}, {}", count_of(nodes, "node"), count_of(edges, "edge")));
        return exit_success;
    }
    submission.job.directory = loaded.directory;
    submission.plan = std::move(loaded.plan);
    complete(gateway, submission, options);
    return announce(gateway, send(gateway, std::move(submission)), command.wait, options.json);
}

}  // namespace htcgrid::cli
