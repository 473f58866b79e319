#include "libhtcgrid/store/actions.hpp"

#include <numeric>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/additions.sql.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {
namespace {

IndexRange indices_in(const Target& target) {
    return target.index ? only(*target.index) : every_index;
}

std::int64_t act_on_unclaimed(Ledger& ledger, const Target& target, Action action) {
    using enum TaskState;
    const auto rule = [&](const TaskLifecycle& task, Gate gate) { return after_action(task, action, gate); };
    if (target.index) return ledger.revise_tasks(target.job, {*target.index}, rule);
    switch (action) {
        case Action::cancel: return ledger.revise(target.job, {cancelled, held, waiting, ready}, rule);
        case Action::hold: return ledger.revise(target.job, {waiting, ready}, rule);
        case Action::release: return ledger.revise(target.job, {held}, rule);
        case Action::retry: return ledger.revise(target.job, {cancelled, failed}, rule);
    }
    return 0;
}

std::int64_t act_on_claimed(Ledger& ledger, const Target& target, Action action) {
    switch (action) {
        case Action::cancel:
            return ledger.set_pending_action(target.job, indices_in(target), PendingAction::cancel);
        case Action::hold:
            return ledger.set_pending_action(target.job, indices_in(target), PendingAction::hold);
        case Action::release: return ledger.set_pending_action(target.job, indices_in(target), std::nullopt);
        case Action::retry: break;
    }
    return 0;
}

/// A retry clears the workflow's result, and makes its final node run again.
std::int64_t retry_tasks(Ledger& ledger, const Target& target) {
    JobRow& job = ledger.edit(target.job);
    if (job.has_only_final_task_left()) {
        fail(ErrorKind::conflict, "job {} has come to its final node: retry it when that has ended",
             number(target.job));
    }
    if (job.has_child_jobs) ledger.connection().run(sql::consume_child_jobs_of_cancelled_tasks, target.job);
    const std::int64_t retried = act_on_unclaimed(ledger, target, Action::retry);
    if (retried == 0) return 0;
    job.result.reset();
    if (!job.final_index) return retried;
    ledger.revise_tasks(target.job, {*job.final_index}, [](const TaskLifecycle& task, Gate) {
        const bool has_run = task.state == TaskState::done || task.state == TaskState::failed;
        return has_run ? TaskLifecycle{.state = TaskState::waiting,
                                       .attempts = task.attempts,
                                       .retries = task.retries,
                                       .group = task.group}
                       : task;
    });
    return retried;
}

void set_openness(Ledger& ledger, JobId job, Openness openness) {
    if (ledger.find(job)->openness == openness) return;
    ledger.edit(job).openness = openness;
    ledger.touch(job);
}

}  // namespace

TaskState lock_target(Ledger& ledger, const std::string& owner, const Target& target) {
    ledger.lock({target.job});
    const JobRow* const job = ledger.find(target.job);
    if (job == nullptr || job->owner != owner) fail_no_such({target.job});
    return target.index ? task_state(ledger.connection(), target.job, *target.index) : job->state();
}

std::int64_t act_on(Ledger& ledger, const Target& target, Action action) {
    const Openness openness = after_action(ledger.find(target.job)->openness, action);
    if (action == Action::retry) {
        const std::int64_t retried = retry_tasks(ledger, target);
        if (retried > 0) set_openness(ledger, target.job, openness);
        return retried;
    }
    if (!target.index) set_openness(ledger, target.job, openness);
    const std::int64_t affected =
        act_on_unclaimed(ledger, target, action) + act_on_claimed(ledger, target, action);
    for (const JobId child : ledger.lock_child_jobs(target.job, indices_in(target)))
        act_on(ledger, {child}, action);
    return affected;
}

void cancel_except_clean_up(Ledger& ledger, JobId job) {
    const auto last_own = ledger.find(job)->last_own_index;
    if (!last_own) {
        act_on(ledger, {job}, Action::cancel);
        return;
    }
    const TaskIndex clean_up = index_of(Stage::clean_up, *last_own);
    std::vector<TaskIndex> others(clean_up);
    std::iota(others.begin(), others.end(), 0);
    ledger.revise_tasks(job, std::move(others), [](const TaskLifecycle& task, Gate gate) {
        return after_action(task, Action::cancel, gate);
    });
    ledger.set_pending_action(job, {0, clean_up - 1}, PendingAction::cancel);
    act_on(ledger, {job, clean_up}, Action::release);
}

void close(Database& database, const std::string& owner, JobId job) {
    database.change([&](Ledger& ledger) {
        lock_target(ledger, owner, {job});
        const JobRow& row = *ledger.find(job);
        if (!is_open(row.openness)) return;
        // A job without tasks has none that could wait for its parents, or be cancelled by their failure.
        const bool would_overtake_parents =
            row.counts.total() == 0 &&
            ledger.connection().run(sql::read_job_gate, job).front().next<Gate>() != Gate::open;
        set_openness(ledger, job, would_overtake_parents ? Openness::cut_short : Openness::closed);
    });
}

api::Affected act(Database& database, const std::string& owner, const Target& target, Action action) {
    api::Affected affected;
    database.change([&](Ledger& ledger) {
        lock_target(ledger, owner, target);
        if (action == Action::retry && ledger.find(target.job)->last_own_index) {
            fail(ErrorKind::conflict, "job {} has stages, which a retry would not repeat: submit it again",
                 number(target.job));
        }
        if (action == Action::retry && gang_of(ledger.connection(), target.job)) {
            fail(ErrorKind::conflict,
                 "job {} is coupled, and a retry would not start all of it: submit it again",
                 number(target.job));
        }
        affected.tasks = act_on(ledger, target, action);
        // The output for which expiry has spared the job may be replaced now.
        if (action == Action::retry && affected.tasks > 0) restart_expiry(ledger.connection(), target.job);
    });
    // This runs after the transaction, because a submission locks the quota counter before any job.
    if (action == Action::retry) database.connection().run(sql::add_to_quota_counter, owner, affected.tasks);
    return affected;
}

}  // namespace htcgrid::store
