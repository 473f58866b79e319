#include "libhtcgrid/store/actions.hpp"

#include <numeric>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/interventions.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/store/task_changer.hpp"
#include "schemas/additions.sql.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/submit.sql.hpp"
#include "schemas/task_groups.sql.hpp"

namespace htcgrid::store {
namespace {

/// A job, or a range of its tasks.
struct Selection {
    JobId job{};
    std::optional<IndexRange> tasks{};

    [[nodiscard]] IndexRange indices() const { return tasks.value_or(every_index); }
};

Selection selection_of(const Target& target, const TaskUpdate& request = {}) {
    if (!request.tasks) return {target.job, target.index ? std::optional{only(*target.index)} : std::nullopt};
    const auto [first, last, step] = *request.tasks;
    if (target.index || first < 0 || last < first || step != 1)
        refuse("a range of tasks is for a job, and goes from its first index to its last in steps of 1");
    return {target.job, request.tasks};
}

std::string describe_affected(const Selection& selection, std::int64_t tasks) {
    if (!selection.tasks) return count_of(tasks, "task");
    return fmt::format("{} of {}-{}", count_of(tasks, "task"), selection.tasks->first, selection.tasks->last);
}

std::int64_t revise(Ledger& ledger, const Selection& selection, std::initializer_list<TaskState> states,
                    const Ledger::Rule& rule) {
    const IndexRange indices = selection.indices();
    if (indices.first == indices.last) return ledger.revise_tasks(selection.job, {indices.first}, rule);
    return ledger.revise(selection.job, states, rule, std::nullopt, indices);
}

std::int64_t act_on_unclaimed(Ledger& ledger, const Selection& selection, Action action) {
    using enum TaskState;
    const auto rule = [&](const TaskLifecycle& task, Gate gate) { return after_action(task, action, gate); };
    if (action == Action::cancel) return revise(ledger, selection, {cancelled, held, waiting, ready}, rule);
    if (action == Action::hold) return revise(ledger, selection, {waiting, ready}, rule);
    return revise(ledger, selection, {held}, rule);
}

std::int64_t act_on_claimed(Ledger& ledger, const Selection& selection, Action action) {
    std::optional<PendingAction> pending;
    if (action != Action::release)
        pending = action == Action::cancel ? PendingAction::cancel : PendingAction::hold;
    return ledger.set_pending_action(selection.job, selection.indices(), pending);
}

void check_runs_task_by_task(Ledger& ledger, JobId job, std::string_view what) {
    if (ledger.find(job)->last_own_index)
        fail(ErrorKind::conflict, "job {} has stages, which {} would not repeat", number(job), what,
             Remedy{"submit it again"});
    if (gang_of(ledger.connection(), job))
        fail(ErrorKind::conflict, "job {} is coupled, and {} would not start all of it", number(job), what,
             Remedy{"submit it again"});
}

bool can_change(const TaskLifecycle& task) {
    return task.state != TaskState::done && task.state != TaskState::running;
}

/// Whether the job's tasks all have its command, so that a fault in one task's command is in all of them.
bool has_one_command(Ledger& ledger, JobId job) {
    const SharedSpec shared = read_shared_spec(ledger.connection(), {job});
    return !ledger.find(job)->has_additions && shared.in_arguments == shared.in_paths &&
           !shared.defaults.command.empty();
}

/// A retry clears the workflow's result, and makes its final node run again.
std::int64_t retry_tasks(Ledger& ledger, const Selection& target, const TaskUpdate& request) {
    JobRow& job = ledger.edit(target.job);
    if (job.has_only_final_task_left()) {
        fail(ErrorKind::conflict, "job {} has come to its final node", number(target.job),
             Remedy{"retry it when that has ended"});
    }
    if (job.has_child_jobs) ledger.connection().run(sql::consume_child_jobs_of_cancelled_tasks, target.job);
    const auto is_taken = [&](const TaskLifecycle& task) {
        return is_retried(task, request.cancelled) && (!request.reason || task.reason == request.reason);
    };
    // A corrected command is also for the tasks that are yet to run, such as those that wait for a parent.
    const bool corrects_all =
        changes_command(request.changes) && !request.reason && has_one_command(ledger, target.job);
    const auto is_changed = [&](const TaskLifecycle& task) {
        return corrects_all ? can_change(task) : is_taken(task);
    };
    TaskChanger changer{ledger, target.job, target.indices(), request, is_changed};
    if (corrects_all) {
        using enum TaskState;
        revise(ledger, target, {ready, waiting, held, cancelled}, [&](const TaskLifecycle& task, Gate) {
            return is_changed(task) && !is_taken(task) ? changer.changed(task) : task;
        });
    }
    const std::int64_t retried = revise(
        ledger, target, {TaskState::cancelled, TaskState::failed}, [&](const TaskLifecycle& task, Gate gate) {
            return is_taken(task) ? after_retry(changer.changed(task), gate) : task;
        });
    if (corrects_all && !target.tasks) changer.show_as_the_jobs_own();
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

std::int64_t act_on_selection(Ledger& ledger, const Selection& selection, Action action,
                              const TaskUpdate& request) {
    const Openness openness = after_action(ledger.find(selection.job)->openness, action);
    if (action == Action::retry) {
        const std::int64_t retried = retry_tasks(ledger, selection, request);
        if (retried > 0) set_openness(ledger, selection.job, openness);
        return retried;
    }
    if (!selection.tasks) set_openness(ledger, selection.job, openness);
    const std::int64_t affected =
        act_on_unclaimed(ledger, selection, action) + act_on_claimed(ledger, selection, action);
    for (const JobId child : ledger.lock_child_jobs(selection.job, selection.indices())) {
        if (action != Action::release || !is_held_by_administrator(ledger.connection(), child))
            act_on(ledger, {child}, action);
    }
    return affected;
}

/// Makes the task that has failed with this child job wait for it again, and so on up to the outermost
/// workflow. Otherwise that would stay failed, and its own retry would repeat the child job's work.
void retry_parent_task(Ledger& ledger, const JobRow& child) {
    if (!child.parent_job) return;
    const JobId job = *child.parent_job;
    const TaskIndex index = child.parent_index.value_or(0);
    db::Connection& connection = ledger.connection();
    ledger.lock({job});
    if (ledger.find(job) == nullptr) return;
    const TaskState state = task_state(connection, job, index);
    if (state == TaskState::done) return;
    const std::string task = describe({job, index});
    const db::Rows latest = connection.run(sql::find_child_job, job, index);
    if (latest.empty() || latest.front().next<std::optional<JobId>>() != child.id)
        fail(ErrorKind::conflict, "job {} is an earlier run of {}, which has run again since",
             number(child.id), task, Remedy{"retry job {}", number(job)});
    if (!has_ended(state))
        fail(ErrorKind::conflict, "job {} belongs to {}, which is still {}", number(child.id), task,
             name_of(state), Remedy{"retry it when that task has ended"});
    check_not_held(connection, job);
    const bool had_ended = has_ended(ledger.find(job)->state());
    connection.run(sql::await_retried_child_job, job, index);
    act_on_selection(ledger, {job, only(index)}, Action::retry, {.cancelled = true});
    // The task's failure may have stopped the whole workflow.
    const std::int64_t resumed =
        act_on_selection(ledger, {job}, Action::retry, {.reason = Reason::failure_limit});
    connection.run(sql::forget_child_job_result, job, index);
    forget_intervention(connection, job);
    ledger.audit({AuditAction::retry, job, child.owner,
                  fmt::format("{}, with job {}", count_of(resumed + 1, "task"), number(child.id))});
    ledger.revise_tasks(job, {index}, [&](const TaskLifecycle& waiting, Gate) {
        ledger.count_active_child({job, waiting.group}, 1);
        return waiting;
    });
    if (had_ended) retry_parent_task(ledger, *ledger.find(job));
}

}  // namespace

AuditAction audit_action_of(Action action) {
    return parse_name<AuditAction>(name_of(action));
}

TaskState lock_target(Ledger& ledger, const std::string& owner, const Target& target) {
    ledger.lock({target.job});
    const JobRow* const job = ledger.find(target.job);
    if (job == nullptr || job->owner != owner) fail_no_such({target.job});
    return target.index ? task_state(ledger.connection(), target.job, *target.index) : job->state();
}

std::int64_t act_on(Ledger& ledger, const Target& target, Action action) {
    return act_on_selection(ledger, selection_of(target), action, {});
}

std::int64_t act_on(Ledger& ledger, JobId job, IndexRange tasks, Action action) {
    return act_on_selection(ledger, {job, tasks}, action, {});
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
        ledger.audit({AuditAction::close, job, owner});
    });
}

api::Affected act(Database& database, const std::string& owner, const Target& target, Action action,
                  const TaskUpdate& request) {
    if (action != Action::retry &&
        (!is_absent(request.changes) || request.reason || request.cancelled || request.max_running))
        refuse("{} takes only a range of tasks", name_of(action));
    api::Affected affected;
    database.change([&](Ledger& ledger) {
        lock_target(ledger, owner, target);
        if (action == Action::retry) check_runs_task_by_task(ledger, target.job, "a retry");
        const bool resumes = action == Action::release || action == Action::retry;
        if (resumes) check_not_held(ledger.connection(), target.job);
        const Selection selection = selection_of(target, request);
        const bool had_ended = has_ended(ledger.find(target.job)->state());
        affected.tasks = act_on_selection(ledger, selection, action, request);
        if (had_ended && !has_ended(ledger.find(target.job)->state()))
            retry_parent_task(ledger, *ledger.find(target.job));
        if (resumes && affected.tasks > 0) forget_intervention(ledger.connection(), target.job);
        ledger.audit(
            {audit_action_of(action), target.job, owner, describe_affected(selection, affected.tasks)});
        // The output for which expiry has spared the job may be replaced now.
        if (action == Action::retry && affected.tasks > 0) restart_expiry(ledger.connection(), target.job);
    });
    // This runs after the transaction, because a submission locks the quota counter before any job.
    if (action == Action::retry) database.connection().run(sql::add_to_quota_counter, owner, affected.tasks);
    return affected;
}

api::Affected update(Database& database, const std::string& owner, const Target& target,
                     const TaskUpdate& request) {
    using enum TaskState;
    if (is_absent(request.changes) && !request.max_running)
        refuse("the update changes nothing", Remedy{"name an option or a command"});
    const Selection selection = selection_of(target, request);
    const auto is_taken = [&](const TaskLifecycle& task) {
        return can_change(task) && (!request.reason || task.reason == request.reason);
    };
    api::Affected affected;
    database.change([&](Ledger& ledger) {
        lock_target(ledger, owner, target);
        check_runs_task_by_task(ledger, target.job, "an update");
        const IndexRange indices = selection.indices();
        TaskChanger changer{ledger, target.job, indices, request, is_taken};
        ledger.audit({AuditAction::update, target.job, owner});
        if (is_absent(request.changes)) return;
        affected.tasks = revise(
            ledger, selection, {ready, waiting, held, failed, cancelled},
            [&](const TaskLifecycle& task, Gate) { return is_taken(task) ? changer.changed(task) : task; });
        if (!selection.tasks && !request.reason) changer.show_as_the_jobs_own();
        ledger.connection()
            .run(sql::count_claims, target.job, indices.first, indices.last)
            .front()
            .read(affected.started);
    });
    return affected;
}

}  // namespace htcgrid::store
