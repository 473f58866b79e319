#include "libhtcgrid/store/actions.hpp"

#include <numeric>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/store/grid_jobs.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/purge.sql.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {
namespace {

/// Locks the target's job and returns the target's state.
TaskState lock_target(Ledger& ledger, const std::string& owner, const Target& target) {
    ledger.lock({target.job});
    const JobRow* const job = ledger.find(target.job);
    if (job == nullptr || job->owner != owner) fail_no_such({target.job});
    return target.index ? task_state(ledger.connection(), target.job, *target.index) : job_state(job->counts);
}

IndexRange indices_in(const Target& target) {
    return target.index ? only(*target.index) : every_index;
}

std::int64_t act_on_unclaimed(Ledger& ledger, const Target& target, Action action) {
    using enum TaskState;
    const auto rule = [&](const Standing& task, Gate gate) { return after_action(task, action, gate); };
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
        case Action::cancel: return ledger.wish(target.job, indices_in(target), Wish::cancel);
        case Action::hold: return ledger.wish(target.job, indices_in(target), Wish::hold);
        case Action::release: return ledger.wish(target.job, indices_in(target), std::nullopt);
        case Action::retry: break;
    }
    return 0;
}

void purge_job(db::Connection& connection, const std::string& owner, JobId job) {
    std::vector<std::int64_t> files;
    Timestamp submitted;
    for (db::Row row : connection.run(sql::purge_job, job)) row.read(files.emplace_back(), submitted);
    connection.run(sql::purge_files, owner, db::column(files), submitted);
}

}  // namespace

std::int64_t act_on(Ledger& ledger, const Target& target, Action action) {
    return act_on_unclaimed(ledger, target, action) + act_on_claimed(ledger, target, action);
}

void abandon(Ledger& ledger, JobId job) {
    const auto last_own = ledger.find(job)->last_own_index;
    if (!last_own) {
        act_on(ledger, {job}, Action::cancel);
        return;
    }
    const TaskIndex clean_up = index_of(Stage::clean_up, *last_own);
    std::vector<TaskIndex> others(clean_up);
    std::iota(others.begin(), others.end(), 0);
    ledger.revise_tasks(job, std::move(others), [](const Standing& task, Gate gate) {
        return after_action(task, Action::cancel, gate);
    });
    ledger.wish(job, {0, clean_up - 1}, Wish::cancel);
    act_on(ledger, {job, clean_up}, Action::release);
}

api::Affected act(Database& database, const std::string& owner, const Target& target, Action action) {
    api::Affected affected;
    database.change([&](Ledger& ledger) {
        lock_target(ledger, owner, target);
        if (action == Action::retry && ledger.find(target.job)->last_own_index) {
            fail(ErrorKind::conflict, "job {} has stages, which a retry would not repeat: submit it again",
                 number(target.job));
        }
        affected.tasks = act_on(ledger, target, action);
    });
    // Afterwards, since a submission locks the tally before any job.
    if (action == Action::retry) database.connection().run(sql::add_to_tally, owner, affected.tasks);
    return affected;
}

api::Affected purge(Database& database, const std::string& owner, const Target& target) {
    api::Affected affected;
    database.change([&](Ledger& ledger) {
        if (const TaskState state = lock_target(ledger, owner, target); !has_ended(state)) {
            fail(ErrorKind::conflict, "{} is still {}: wait for it or cancel it before you purge it",
                 describe(target), name_of(state));
        }
        affected = {.tasks = target.index ? 1 : ledger.find(target.job)->counts.total()};
        if (!target.index) keep_outcome(ledger, target.job);
        const IndexRange indices = indices_in(target);
        for (db::Row row :
             ledger.connection().run(sql::purge_output, target.job, indices.first, indices.last)) {
            affected.overflow.push_back(read_overflow(row));
        }
        if (!target.index) purge_job(ledger.connection(), owner, target.job);
        ledger.hint().jobs.insert(target.job);
    });
    return affected;
}

}  // namespace htcgrid::store
