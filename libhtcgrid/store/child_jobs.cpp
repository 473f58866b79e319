#include "libhtcgrid/store/child_jobs.hpp"

#include <ranges>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/add_tasks.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/status.sql.hpp"

namespace htcgrid::store {
namespace {

/// A task is given this result if its child job could not be submitted. It is below every signal.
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

/// It is empty if all of the job succeeded, or the job has been purged.
EarlierRun read_earlier_run(db::Connection& connection, const std::string& owner, JobId job) {
    EarlierRun run;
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
                if (task.state == TaskState::done) run.done[task.line.value_or("")] = task.version;
                if (children.contains(task.index))
                    run.child_jobs[task.line.value_or("")] = children.at(task.index);
            }
            next = page.next;
        }
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
    }
    return is_whole ? EarlierRun{} : run;
}

std::string read_child_spec(db::Connection& connection, JobId job, TaskIndex index,
                            std::optional<int> attempt) {
    std::string spec;
    for (db::Row row : connection.run(sql::read_child_spec, job, index, attempt, limits::request_bytes))
        spec += open_bytes(row.next<std::string_view>(), "its child job");
    return spec;
}

/// A child job runs where and as its parent's job does. Its priorities count from that job's.
void inherit_from(db::Connection& connection, const JobStatus& parent, const TaskStatus& task,
                  JobDescription& job) {
    SharedSpec shared = read_shared_spec(connection, {parent.id}, true);
    const JobDescription outer = job_with_defaults(shared.defaults);
    job.command = outer.command;
    job.name = printable(task.line.value_or("").substr(0, 60));
    job.project = parent.project;
    job.site = outer.site;
    job.qos = outer.qos;
    job.constraint = outer.constraint;
    job.reservation = outer.reservation;
    job.resources.mode = outer.resources.mode;
    job.pin = outer.pin;
    job.priority = parent.priority;
    job.directory = outer.directory;
    job.umask = outer.umask;
    job.soft_limits = outer.soft_limits;
    job.submitted_by = Target{parent.id, task.index};
    connection.run(sql::is_race, parent.id).front().read(job.race);
    for (auto& variable : shared.environment) {
        if (job.environment.insert(variable).second) job.inherited.push_back(variable.first);
    }
    for (TaskSpec& own : job.tasks) {
        if (own.priority) own.priority = add_priorities(parent.priority, *own.priority);
    }
    if (!job.key.empty() || parent_count(job) > 0 || job.open || job.resume || !job.mail.empty())
        refuse("a child job takes no key and no parents, and cannot be open");
}

class ChildJobSubmission {
public:
    ChildJobSubmission(Database& database, JobId job, TaskIndex index, DueChildJob due)
        : database_{database}, job_{job}, index_{index}, due_{due} {}

    void submit(const std::string& owner, const SubmitSettings& settings) {
        db::Connection& connection = database_.connection();
        if (connection.run(sql::measure_depth, job_).front().next<int>() >= limits::workflow_depth)
            refuse("workflows are nested deeper than the limit of {}", limits::workflow_depth);
        const TaskPage page = task_page(connection, owner, job_, {.from = index_, .limit = 1});
        auto child =
            api::parse_request<JobDescription>(read_child_spec(connection, job_, index_, due_.attempt));
        inherit_from(connection, job_status(connection, owner, job_), page.tasks.at(0), child);
        validate(child);
        std::map<TaskIndex, JobId> earlier_children;
        const auto has_version = [](const TaskSpec& task) { return !task.version.empty(); };
        if (due_.last_job && std::ranges::any_of(child.tasks, has_version))
            earlier_children = resume_from(read_earlier_run(connection, owner, *due_.last_job), child);
        const Admitted admitted = admit_job(connection, owner, child);
        database_.change([&](Ledger& ledger) {
            const JobId id = add_job(ledger, child, admitted, settings, {.parent = Target{job_, index_}})
                                 .value_or(JobId{});
            connection.send(sql::inherit_last_child_jobs, id, db::column(std::views::keys(earlier_children)),
                            db::column(std::views::values(earlier_children)));
            // The workflow is locked last, since its results wait meanwhile. If it has moved on, all is
            // undone.
            if (!lock_if_due(ledger)) fail(ErrorKind::conflict, "another service has submitted it");
            const TaskState state = task_state(connection, job_, index_);
            if (has_ended(state)) refuse("its node was cancelled");
            connection.run(sql::start_child_job, job_, index_, id);
            if (state == TaskState::held) act_on(ledger, {id}, Action::hold);
        });
    }

    /// A child job waits for room under its owner's limit on unfinished tasks, unless its task was cancelled.
    void postpone(std::int64_t limit) {
        constexpr Duration pause = std::chrono::seconds{2};
        if (has_ended(task_state(database_.connection(), job_, index_)))
            return wake_without_child_job("its node was cancelled");
        database_.connection().run(
            sql::postpone_child_job, job_, index_, pause,
            fmt::format("its owner is at the limit queued_tasks of {} unfinished tasks", with_commas(limit)));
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
    } catch (const QuotaFull&) {
        submission.postpone(settings.max_queued_tasks.value_or(0));
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable) throw;
        submission.wake_without_child_job(error.what());
    }
    return Duration{};
}

}  // namespace htcgrid::store
