#include "libhtcgrid/model/states.hpp"

#include <algorithm>

namespace htcgrid {
namespace {

TaskLifecycle moved(TaskLifecycle task, TaskState state, std::optional<Reason> reason = {}) {
    task.state = state;
    task.reason = reason;
    return task;
}

TaskLifecycle moved_by_gate(const TaskLifecycle& task, Gate gate) {
    if (gate == Gate::broken) return moved(task, TaskState::cancelled, Reason::dependency);
    return moved(task, gate == Gate::open ? TaskState::ready : TaskState::waiting);
}

/// Charges a failed attempt to the right budget, and says whether the task may run again.
bool charge_failure(TaskLifecycle& task, Reason reason, const RetryBudgets& budgets) {
    if (reason == Reason::launcher_lost && task.state == TaskState::running) {
        return ++task.losses <= budgets.losses;
    }
    if (reason == Reason::launcher_lost || reason == Reason::launcher_stopped) {
        return ++task.interruptions <= budgets.interruptions;
    }
    return ++task.failures <= task.retries;
}

}  // namespace

bool is_allowed(TaskState from, TaskState to) {
    return std::ranges::any_of(state_table,
                               [&](const Transition& row) { return row.from == from && row.to == to; });
}

Gate gate_from_parent(TaskState parent, Condition condition) {
    if (!has_ended(parent)) return Gate::closed;
    const Condition met = parent == TaskState::done ? Condition::success : Condition::failure;
    return condition == met || condition == Condition::any_end ? Gate::open : Gate::broken;
}

TaskLifecycle after_gate(TaskLifecycle task, Gate gate) {
    const bool depends = task.state == TaskState::waiting || task.reason == Reason::dependency;
    return depends ? moved_by_gate(task, gate) : task;
}

TaskLifecycle after_action(TaskLifecycle task, Action action, Gate gate) {
    switch (action) {
        case Action::cancel:
            // A cancelled task gets the reason `cancelled`, so that a retry of its parent or job cannot
            // revive it.
            if (task.state == TaskState::cancelled) return after_pending_action(task, PendingAction::cancel);
            return has_ended(task.state) ? task : after_pending_action(task, PendingAction::cancel);
        case Action::hold:
            return has_ended(task.state) ? task : after_pending_action(task, PendingAction::hold);
        case Action::release: return task.state == TaskState::held ? moved_by_gate(task, gate) : task;
        case Action::retry: return is_retried(task) ? after_retry(task, gate) : task;
    }
    return task;
}

bool is_retried(const TaskLifecycle& task, bool with_cancelled) {
    return task.state == TaskState::failed || task.reason == Reason::failure_limit ||
           (with_cancelled && task.reason == Reason::cancelled);
}

TaskLifecycle after_retry(const TaskLifecycle& task, Gate gate) {
    return moved_by_gate({.attempts = task.attempts, .retries = task.retries, .group = task.group}, gate);
}

TaskLifecycle after_growth(TaskLifecycle task, int new_group, std::optional<PendingAction> pending) {
    ++task.attempts;
    task.group = new_group;
    return after_pending_action(moved(task, TaskState::ready), pending);
}

TaskLifecycle after_pending_action(TaskLifecycle task, std::optional<PendingAction> pending) {
    if (!pending) return task;
    if (pending == PendingAction::hold) return moved(task, TaskState::held);
    return moved(task, TaskState::cancelled,
                 pending == PendingAction::cancel ? Reason::cancelled : Reason::failure_limit);
}

TaskLifecycle after_attempt(TaskLifecycle task, std::optional<Reason> reason,
                            std::optional<PendingAction> pending, const RetryBudgets& budgets) {
    ++task.attempts;
    if (!reason) return moved(task, TaskState::done);
    if (reason == Reason::cancelled)
        return after_pending_action(task, pending > PendingAction::hold ? pending : PendingAction::cancel);
    if (!charge_failure(task, *reason, budgets)) return moved(task, TaskState::failed, reason);
    return after_pending_action(moved(task, TaskState::ready), pending);
}

TaskLifecycle after_suspension(TaskLifecycle task, std::optional<PendingAction> pending) {
    ++task.attempts;
    return after_pending_action(moved(task, TaskState::waiting), pending);
}

std::int64_t& count_in(TaskCounts& counts, TaskState state) {
    constexpr std::array members{&TaskCounts::held,     &TaskCounts::waiting, &TaskCounts::ready,
                                 &TaskCounts::running,  &TaskCounts::done,    &TaskCounts::failed,
                                 &TaskCounts::cancelled};
    return counts.*members.at(static_cast<std::size_t>(state));
}

Openness after_action(Openness openness, Action action) {
    if (action == Action::retry) return openness == Openness::cut_short ? Openness::open : openness;
    if (!is_open(openness)) return openness;
    if (action == Action::cancel) return Openness::cut_short;
    return action == Action::hold ? Openness::held : Openness::open;
}

TaskCounts with_child_jobs_running(TaskCounts counts, std::int64_t tasks) {
    const std::int64_t moved_tasks = std::min(tasks, counts.waiting);
    counts.waiting -= moved_tasks;
    counts.running += moved_tasks;
    return counts;
}

TaskState job_state(const TaskCounts& counts, std::optional<int> result, Openness openness) {
    // An array that is under way stays running in the instant between two of its tasks.
    if (counts.running > 0 || (counts.ready > 0 && counts.done + counts.failed > 0))
        return TaskState::running;
    if (counts.ready > 0) return TaskState::ready;
    if (counts.held > 0) return TaskState::held;
    if (counts.waiting > 0 || is_open(openness)) return TaskState::waiting;
    if (result) return *result == 0 ? TaskState::done : TaskState::failed;
    if (counts.failed > 0) return TaskState::failed;
    return counts.cancelled > 0 || openness == Openness::cut_short ? TaskState::cancelled : TaskState::done;
}

}  // namespace htcgrid
