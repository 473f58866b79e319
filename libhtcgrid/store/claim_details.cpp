#include "libhtcgrid/store/claim_details.hpp"

#include <algorithm>

#include "libhtcgrid/store/sealing.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/claim.sql.hpp"
#include "schemas/credentials.sql.hpp"

namespace htcgrid::store {
namespace {

/// Sends a query whose rows begin with a position in `tasks`, unless none of their jobs has the flag
/// `needs_it`.
void read_for_tasks(Ledger& ledger, std::span<ClaimedTask> tasks, bool JobRow::* needs_it,
                    const sql::Query& query, std::function<void(std::size_t, db::Row&)> read) {
    if (std::ranges::none_of(
            tasks, [&](const ClaimedTask& task) { return ledger.find(task.attempt.job)->*needs_it; }))
        return;
    const auto read_all = [read = std::move(read)](const db::Rows& rows) {
        for (db::Row row : rows) read(row.next<std::size_t>() - 1, row);
    };
    ledger.connection().send_for(
        read_all, query, db::column(tasks, [](const ClaimedTask& task) { return task.attempt.job; }),
        db::column(tasks, [](const ClaimedTask& task) { return task.attempt.index; }));
}

void read_shared_pieces(db::Row& row, wire::SharedSpec& shared) {
    shared.set_options(row.next<std::string>());
    shared.set_secrets(try_open_bytes(row.next<std::string_view>()).value_or(""));
}

/// How a task and its job have fared so far, which the task's wrapper is told.
struct Progress {
    TaskLifecycle lifecycle;
    std::int64_t failed_tasks = 0;
    bool is_aborted = false;
};

void read_own_detail(ClaimedTask& task, db::Row& row, const Progress& progress) {
    wire::TaskDetail& detail = task.detail;
    detail.set_name(row.next<std::string>());
    detail.set_spec(row.next<std::string>());
    if (detail.spec().empty()) return;
    wire::AttemptContext& context = *detail.mutable_context();
    context.set_failures(progress.lifecycle.failures);
    context.set_retries(progress.lifecycle.retries);
    context.set_failed_tasks(progress.failed_tasks);
    context.set_is_aborted(progress.is_aborted);
    if (const bool is_sealed = row.next<bool>(); !is_sealed) return;
    std::optional<std::string> spec = try_open_bytes(detail.spec());
    detail.set_is_unreadable(!spec);
    detail.set_spec(std::move(spec).value_or(""));
}

void read_child_result(ClaimedTask& task, db::Row& row) {
    wire::AttemptContext& context = *task.detail.mutable_context();
    context.set_child_result(row.next<int>());
    context.set_child_job(row.next<std::int64_t>());
    context.set_child_problem(row.next<std::string>());
}

void add_revisions(Ledger& ledger, std::span<ClaimedTask> tasks) {
    if (std::ranges::none_of(
            tasks, [&](const ClaimedTask& task) { return ledger.find(task.attempt.job)->has_revisions; }))
        return;
    const auto read_all = [tasks](const db::Rows& rows) {
        for (db::Row row : rows) {
            wire::TaskDetail& detail = tasks[row.next<std::size_t>() - 1].detail;
            std::optional<std::string> revision = try_open_bytes(row.next<std::string_view>());
            if (!revision) detail.set_is_unreadable(true);
            detail.set_revision(std::move(revision).value_or(""));
        }
    };
    ledger.connection().send_for(
        read_all, sql::read_claimed_revisions,
        db::column(tasks, [](const ClaimedTask& task) { return task.task_group.job; }),
        db::column(tasks, [](const ClaimedTask& task) { return task.task_group.number; }));
}

}  // namespace

void add_details(Ledger& ledger, std::span<ClaimedTask> tasks, std::span<const TaskLifecycle> lifecycles) {
    std::vector<Progress> progress;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        const JobRow& job = *ledger.find(tasks[i].attempt.job);
        progress.push_back({lifecycles[i], job.counts.failed, job.result.has_value()});
    }
    read_for_tasks(ledger, tasks, &JobRow::has_details, sql::read_claimed_details,
                   [tasks, progress = std::move(progress)](std::size_t i, db::Row& row) {
                       read_own_detail(tasks[i], row, progress[i]);
                   });
    read_for_tasks(
        ledger, tasks, &JobRow::has_additions, sql::read_claimed_additions,
        [tasks](std::size_t i, db::Row& row) { read_shared_pieces(row, *tasks[i].detail.mutable_shared()); });
    read_for_tasks(
        ledger, tasks, &JobRow::has_parameters, sql::read_claimed_values,
        [tasks](std::size_t i, db::Row& row) { tasks[i].detail.set_name(row.next<std::string>()); });
    add_revisions(ledger, tasks);
    read_for_tasks(ledger, tasks, &JobRow::has_credentials, sql::read_claimed_credentials,
                   [tasks](std::size_t i, db::Row& row) { row.read(tasks[i].sealed_proxy); });
    read_for_tasks(ledger, tasks, &JobRow::has_child_jobs, sql::read_child_job_results,
                   [tasks](std::size_t i, db::Row& row) { read_child_result(tasks[i], row); });
}

void request_job_specs(db::Connection& connection, const std::set<JobId>& jobs,
                       std::map<JobId, wire::SharedSpec>& specs) {
    if (jobs.empty()) return;
    const auto read_all = [&specs](const db::Rows& rows) {
        for (db::Row row : rows) {
            const auto job = row.next<JobId>();
            read_shared_pieces(row, specs[job]);
        }
    };
    connection.send_for(read_all, sql::read_job_specs, db::column(jobs));
}

}  // namespace htcgrid::store
