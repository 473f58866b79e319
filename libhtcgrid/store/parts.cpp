#include "libhtcgrid/store/parts.hpp"

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/command.hpp"
#include "libhtcgrid/store/plans.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "schemas/parts.sql.hpp"
#include "schemas/status.sql.hpp"

namespace htcgrid::store {
namespace {

/// As DAGMan has it for a job that could not be submitted.
constexpr int refused_result = -1001;

struct DuePart {
    int attempt = 0;
    // Of the node's last part, if any.
    std::optional<JobId> job;
    std::optional<std::string> fingerprint;
    std::optional<int> result;
};

std::optional<DuePart> read_due(db::Connection& connection, const Target& node) {
    std::optional<DuePart> due;
    for (db::Row row : connection.run(sql::read_due_part, node.job, node.index)) {
        DuePart& part = due.emplace();
        row.read(part.attempt, part.job, part.fingerprint, part.result);
    }
    return due;
}

std::string read_plan(db::Connection& connection, const Target& node, int attempt) {
    std::string plan;
    for (db::Row row : connection.run(sql::read_plan, node.job, node.index, attempt, limits::plan_bytes))
        plan += row.next<std::string_view>();
    return plan;
}

/// A part runs where and as its workflow does.
JobDescription inherit_from(db::Connection& connection, const JobStatus& workflow, const TaskStatus& node) {
    const wire::Command command = read_command(connection, workflow.id);
    JobDescription job{.command = {command.arguments().begin(), command.arguments().end()},
                       .name = printable(node.line.value_or("").substr(0, 60)),
                       .project = workflow.project,
                       .resources = {.mode = workflow.resources.mode},
                       .pin = command.pin(),
                       .priority = workflow.priority,
                       .directory = command.directory(),
                       .umask = command.umask()};
    connection.run(sql::read_job_terms, workflow.id).front().read(job.site);
    for (const wire::Variable& variable : command.environment())
        job.environment[variable.name()] = variable.value();
    return job;
}

class Unfolding {
public:
    Unfolding(Database& database, JobId job, TaskIndex index, DuePart due)
        : database_{database}, node_{job, index}, index_{index}, due_{std::move(due)} {}

    void submit(const std::string& owner, const Terms& terms) {
        db::Connection& connection = database_.connection();
        if (connection.run(sql::measure_depth, node_.job).front().next<int>() >= limits::workflow_depth)
            refuse("sub-DAGs are nested deeper than the limit of {}", limits::workflow_depth);
        const std::string plan = read_plan(connection, node_, due_.attempt);
        const TaskPage page = task_page(connection, owner, node_.job, {.from = index_, .limit = 1});
        PlannedJob part{inherit_from(connection, job_status(connection, owner, node_.job), page.tasks.at(0)),
                        plan};
        part.admit(connection, owner);
        const std::string fingerprint = sha256(plan);
        const bool resumes = part.resumes() && due_.fingerprint == fingerprint && due_.result != 0;
        database_.change([&](Ledger& ledger) {
            // The workflow is locked last, since its results wait meanwhile. If it has moved on, all is
            // undone.
            const JobId id = resumes && resume(ledger) ? due_.job.value_or(JobId{})
                                                       : part.add(ledger, terms, node_).value_or(JobId{});
            if (!lock_if_due(ledger)) fail(ErrorKind::conflict, "another service has submitted it");
            const TaskState state = task_state(connection, node_.job, index_);
            if (has_ended(state)) refuse("its node was cancelled");
            connection.run(sql::start_part, node_.job, index_, id, fingerprint);
            if (state == TaskState::held) act_on(ledger, {id}, Action::hold);
        });
    }

    void refuse_with(const std::string& problem) {
        database_.change([&](Ledger& ledger) {
            if (lock_if_due(ledger)) ledger.end_part(node_, std::nullopt, refused_result, printable(problem));
        });
    }

private:
    bool lock_if_due(Ledger& ledger) const {
        ledger.lock({node_.job});
        const auto due = read_due(ledger.connection(), node_);
        return due && due->attempt == due_.attempt;
    }

    /// False if it has been purged, or was cancelled for good.
    bool resume(Ledger& ledger) const {
        const JobId id = due_.job.value_or(JobId{});
        ledger.lock({id});
        const JobRow* const job = ledger.find(id);
        if (job == nullptr) return false;
        if (!job->is_left_to_final()) act_on(ledger, {id}, Action::retry);
        ledger.edit(id).has_told_of_end = false;
        return job->state() != TaskState::cancelled;
    }

    Database& database_;
    Target node_;
    TaskIndex index_;
    DuePart due_;
};

}  // namespace

void submit_due_parts(Database& database, const Terms& terms) {
    db::Connection& connection = database.connection();
    for (db::Rows rows = connection.run(sql::list_due_parts); !rows.empty();
         rows = connection.run(sql::list_due_parts)) {
        for (db::Row row : rows) {
            const auto job = row.next<JobId>();
            const auto index = row.next<TaskIndex>();
            const auto due = read_due(connection, {job, index});
            if (!due) continue;
            Unfolding unfolding{database, job, index, *due};
            try {
                unfolding.submit(row.next<std::string>(), terms);
            } catch (const Error& error) {
                if (error.kind() == ErrorKind::unavailable) throw;
                unfolding.refuse_with(error.what());
            }
        }
    }
}

}  // namespace htcgrid::store
