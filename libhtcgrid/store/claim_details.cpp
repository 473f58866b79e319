#include "libhtcgrid/store/claim_details.hpp"

#include <algorithm>

#include "libhtcgrid/store/sealing.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/claim.sql.hpp"
#include "schemas/credentials.sql.hpp"

namespace htcgrid::store {
namespace {

/// Runs a query whose rows begin with a position in `tasks`, unless none of their jobs has the flag
/// `needs_it`.
void read_for_tasks(Ledger& ledger, std::span<ClaimedTask> tasks, bool JobRow::* needs_it,
                    const sql::Query& query, const std::function<void(ClaimedTask&, db::Row&)>& read) {
    if (std::ranges::none_of(
            tasks, [&](const ClaimedTask& task) { return ledger.find(task.attempt.job)->*needs_it; }))
        return;
    for (db::Row row : ledger.connection().run(
             query, db::column(tasks, [](const ClaimedTask& task) { return task.attempt.job; }),
             db::column(tasks, [](const ClaimedTask& task) { return task.attempt.index; }))) {
        read(tasks[row.next<std::size_t>() - 1], row);
    }
}

void read_shared_pieces(db::Row& row, wire::SharedSpec& shared) {
    shared.set_options(row.next<std::string>());
    shared.set_secrets(try_open_bytes(row.next<std::string_view>()).value_or(""));
}

void read_own_detail(ClaimedTask& task, db::Row& row) {
    wire::TaskDetail& detail = task.detail;
    detail.set_name(row.next<std::string>());
    detail.set_spec(row.next<std::string>());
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

}  // namespace

void add_details(Ledger& ledger, std::span<ClaimedTask> tasks, std::span<const TaskLifecycle> lifecycles) {
    read_for_tasks(ledger, tasks, &JobRow::has_details, sql::read_claimed_details, read_own_detail);
    read_for_tasks(
        ledger, tasks, &JobRow::has_additions, sql::read_claimed_additions,
        [](ClaimedTask& task, db::Row& row) { read_shared_pieces(row, *task.detail.mutable_shared()); });
    read_for_tasks(ledger, tasks, &JobRow::has_credentials, sql::read_claimed_credentials,
                   [](ClaimedTask& task, db::Row& row) { row.read(task.sealed_proxy); });
    read_for_tasks(ledger, tasks, &JobRow::has_child_jobs, sql::read_child_job_results, read_child_result);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        if (tasks[i].detail.spec().empty() && !tasks[i].detail.has_shared()) continue;
        const JobRow& job = *ledger.find(tasks[i].attempt.job);
        wire::AttemptContext& context = *tasks[i].detail.mutable_context();
        context.set_failures(lifecycles[i].failures);
        context.set_retries(lifecycles[i].retries);
        context.set_failed_tasks(job.counts.failed);
        context.set_is_aborted(job.result.has_value());
    }
}

std::map<JobId, wire::SharedSpec> read_job_specs(db::Connection& connection, const std::set<JobId>& jobs) {
    std::map<JobId, wire::SharedSpec> specs;
    if (jobs.empty()) return specs;
    for (db::Row row : connection.run(sql::read_job_specs, db::column(jobs))) {
        const auto job = row.next<JobId>();
        read_shared_pieces(row, specs[job]);
    }
    return specs;
}

}  // namespace htcgrid::store
