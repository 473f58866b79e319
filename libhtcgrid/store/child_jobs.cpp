#include "libhtcgrid/store/child_jobs.hpp"

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/command.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/store/workflow_builder.hpp"
#include "libhtcgrid/system/soft_limits.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/status.sql.hpp"

namespace htcgrid::store {
namespace {

/// DAGMan uses this result for a job that could not be submitted.
constexpr int refused_result = -1001;

struct DueChildJob {
    std::optional<int> attempt;  // This is absent for the pause of a deferred script.
    std::optional<JobId> last_job;
};

std::optional<DueChildJob> read_due(db::Connection& connection, JobId job, TaskIndex index) {
    std::optional<DueChildJob> due;
    for (db::Row row : connection.run(sql::read_due_child_job, job, index)) {
        DueChildJob& child = due.emplace();
        row.read(child.attempt, child.last_job);
    }
    return due;
}

/// Returns what DAGMan would write in a rescue file. That is empty if all of the job succeeded, or it has
/// been purged.
Rescue read_rescue(db::Connection& connection, const std::string& owner, JobId job) {
    Rescue rescue;
    std::map<TaskIndex, JobId> children;
    for (db::Row row : connection.run(sql::read_last_child_jobs, job)) {
        const auto index = row.next<TaskIndex>();
        row.read(children[index]);
    }
    bool is_whole = true;
    try {
        for (std::optional<TaskIndex> next = 0; next;) {
            const TaskPage page =
                task_page(connection, owner, job, {.from = *next, .limit = limits::page_rows});
            for (const TaskStatus& task : page.tasks) {
                is_whole = is_whole && task.state == TaskState::done;
                if (task.state == TaskState::done) rescue.done[task.line.value_or("")] = task.version;
                if (children.contains(task.index))
                    rescue.last_child_jobs[task.line.value_or("")] = children.at(task.index);
            }
            next = page.next;
        }
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
    }
    return is_whole ? Rescue{} : rescue;
}

std::string read_child_spec(db::Connection& connection, JobId job, TaskIndex index,
                            std::optional<int> attempt) {
    std::string spec;
    for (db::Row row : connection.run(sql::read_child_spec, job, index, attempt, limits::workflow_spec_bytes))
        spec += open_bytes(row.next<std::string_view>(), "its plan");
    return spec;
}

/// A child job inherits its workflow's site, environment and settings.
JobDescription inherit_from(db::Connection& connection, const JobStatus& workflow, const TaskStatus& node) {
    const wire::Command command = read_command(connection, workflow.id);
    if (!command.sealed().empty()) fail_on_other_secret("its workflow's environment");
    JobDescription job{.command = {command.arguments().begin(), command.arguments().end()},
                       .name = printable(node.line.value_or("").substr(0, 60)),
                       .project = workflow.project,
                       .resources = {.mode = workflow.resources.mode},
                       .pin = command.pin(),
                       .priority = workflow.priority,
                       .directory = command.directory(),
                       .umask = command.umask(),
                       .submitted_by = Target{workflow.id, node.index}};
    connection.run(sql::read_job_scheduling, workflow.id).front().read(job.site, job.race);
    for (const wire::Variable& variable : command.environment()) {
        job.environment[variable.name()] = variable.value();
        job.inherited.push_back(variable.name());
    }
    for (const wire::SoftLimit& limit : command.soft_limits()) {
        if (const auto resource = resource_of_rlimit(limit.resource()))
            job.soft_limits.push_back(
                {*resource, limit.value() < 0 ? std::nullopt : std::optional{limit.value()}});
    }
    return job;
}

class ChildJobSubmission {
public:
    ChildJobSubmission(Database& database, JobId job, TaskIndex index, DueChildJob due)
        : database_{database}, job_{job}, index_{index}, due_{due} {}

    void submit(const std::string& owner, const SubmitSettings& settings) {
        db::Connection& connection = database_.connection();
        if (connection.run(sql::measure_depth, job_).front().next<int>() >= limits::workflow_depth)
            refuse("sub-DAGs are nested deeper than the limit of {}", limits::workflow_depth);
        const TaskPage page = task_page(connection, owner, job_, {.from = index_, .limit = 1});
        WorkflowBuilder child{inherit_from(connection, job_status(connection, owner, job_), page.tasks.at(0)),
                              read_child_spec(connection, job_, index_, due_.attempt)};
        if (child.resumes() && due_.last_job) child.resume(read_rescue(connection, owner, *due_.last_job));
        child.admit(connection, owner);
        database_.change([&](Ledger& ledger) {
            const JobId id = child.add(ledger, settings, Target{job_, index_}).value_or(JobId{});
            // The workflow is locked last, since its results wait meanwhile. If it has moved on, all is
            // undone.
            if (!lock_if_due(ledger)) fail(ErrorKind::conflict, "another service has submitted it");
            const TaskState state = task_state(connection, job_, index_);
            if (has_ended(state)) refuse("its node was cancelled");
            connection.run(sql::start_child_job, job_, index_, id);
            if (state == TaskState::held) act_on(ledger, {id}, Action::hold);
        });
    }

    void wake_without_child_job(const std::string& problem) {
        database_.change([&](Ledger& ledger) {
            if (lock_if_due(ledger))
                ledger.end_child_job(job_, index_, std::nullopt, refused_result, printable(problem));
        });
    }

private:
    bool lock_if_due(Ledger& ledger) const {
        ledger.lock({job_});
        const auto due = read_due(ledger.connection(), job_, index_);
        return due && due->attempt == due_.attempt;
    }

    Database& database_;
    JobId job_;
    TaskIndex index_;
    DueChildJob due_;
};

}  // namespace

std::optional<Duration> submit_due_child_job(Database& database, const SubmitSettings& settings) {
    const db::Rows next = database.connection().run(sql::find_next_due_child_job);
    if (next.empty()) return std::nullopt;
    JobId job{};
    TaskIndex index = 0;
    std::string owner;
    Duration due_in{};
    next.front().read(job, index, owner, due_in);
    const auto due = read_due(database.connection(), job, index);
    if (!due) return std::max(due_in, Duration{});
    ChildJobSubmission submission{database, job, index, *due};
    try {
        due->attempt ? submission.submit(owner, settings) : submission.wake_without_child_job("");
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable) throw;
        submission.wake_without_child_job(error.what());
    }
    return Duration{};
}

}  // namespace htcgrid::store
