#include "libhtcgrid/store/parts.hpp"

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/command.hpp"
#include "libhtcgrid/store/plans.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/system/soft_limits.hpp"
#include "schemas/parts.sql.hpp"
#include "schemas/status.sql.hpp"

namespace htcgrid::store {
namespace {

/// As DAGMan has it for a job that could not be submitted.
constexpr int refused_result = -1001;

struct DuePart {
    std::optional<int> attempt;  // None for a pause.
    std::optional<JobId> last_job;
};

std::optional<DuePart> read_due(db::Connection& connection, JobId job, TaskIndex index) {
    std::optional<DuePart> due;
    for (db::Row row : connection.run(sql::read_due_part, job, index)) {
        DuePart& part = due.emplace();
        row.read(part.attempt, part.last_job);
    }
    return due;
}

/// What DAGMan would write in a rescue file. Nothing if the job was a whole success, or has been purged.
Rescue read_rescue(db::Connection& connection, const std::string& owner, JobId job) {
    Rescue rescue;
    std::map<TaskIndex, JobId> parts;
    for (db::Row row : connection.run(sql::read_last_parts, job)) {
        const auto index = row.next<TaskIndex>();
        row.read(parts[index]);
    }
    bool is_whole = true;
    try {
        for (std::optional<TaskIndex> next = 0; next;) {
            const TaskPage page =
                task_page(connection, owner, job, {.from = *next, .limit = limits::page_rows});
            for (const TaskStatus& task : page.tasks) {
                is_whole = is_whole && task.state == TaskState::done;
                if (task.state == TaskState::done) rescue.done[task.line.value_or("")] = task.version;
                if (parts.contains(task.index))
                    rescue.last_parts[task.line.value_or("")] = parts.at(task.index);
            }
            next = page.next;
        }
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
    }
    return is_whole ? Rescue{} : rescue;
}

std::string read_plan(db::Connection& connection, JobId job, TaskIndex index, std::optional<int> attempt) {
    std::string plan;
    for (db::Row row : connection.run(sql::read_plan, job, index, attempt, limits::plan_bytes))
        plan += open_bytes(row.next<std::string_view>(), "its plan");
    return plan;
}

/// A part runs where and as its workflow does.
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
    connection.run(sql::read_job_terms, workflow.id).front().read(job.site, job.race);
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

class Unfolding {
public:
    Unfolding(Database& database, JobId job, TaskIndex index, DuePart due)
        : database_{database}, job_{job}, index_{index}, due_{due} {}

    void submit(const std::string& owner, const Terms& terms) {
        db::Connection& connection = database_.connection();
        if (connection.run(sql::measure_depth, job_).front().next<int>() >= limits::workflow_depth)
            refuse("sub-DAGs are nested deeper than the limit of {}", limits::workflow_depth);
        const TaskPage page = task_page(connection, owner, job_, {.from = index_, .limit = 1});
        PlannedJob part{inherit_from(connection, job_status(connection, owner, job_), page.tasks.at(0)),
                        read_plan(connection, job_, index_, due_.attempt)};
        if (part.resumes() && due_.last_job) part.resume(read_rescue(connection, owner, *due_.last_job));
        part.admit(connection, owner);
        database_.change([&](Ledger& ledger) {
            const JobId id = part.add(ledger, terms, Target{job_, index_}).value_or(JobId{});
            // The workflow is locked last, since its results wait meanwhile. If it has moved on, all is
            // undone.
            if (!lock_if_due(ledger)) fail(ErrorKind::conflict, "another service has submitted it");
            const TaskState state = task_state(connection, job_, index_);
            if (has_ended(state)) refuse("its node was cancelled");
            connection.run(sql::start_part, job_, index_, id);
            if (state == TaskState::held) act_on(ledger, {id}, Action::hold);
        });
    }

    void go_on_without_part(const std::string& problem) {
        database_.change([&](Ledger& ledger) {
            if (lock_if_due(ledger))
                ledger.end_part(job_, index_, std::nullopt, refused_result, printable(problem));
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
    DuePart due_;
};

}  // namespace

std::optional<Duration> tend_parts(Database& database, const Terms& terms) {
    const db::Rows next = database.connection().run(sql::find_next_due_part);
    if (next.empty()) return std::nullopt;
    JobId job{};
    TaskIndex index = 0;
    std::string owner;
    Duration due_in{};
    next.front().read(job, index, owner, due_in);
    const auto due = read_due(database.connection(), job, index);
    if (!due) return std::max(due_in, Duration{});
    Unfolding unfolding{database, job, index, *due};
    try {
        due->attempt ? unfolding.submit(owner, terms) : unfolding.go_on_without_part("");
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable) throw;
        unfolding.go_on_without_part(error.what());
    }
    return Duration{};
}

}  // namespace htcgrid::store
