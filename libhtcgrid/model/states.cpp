#include "libhtcgrid/model/states.hpp"

#include <algorithm>

namespace htcgrid {
namespace {

Standing moved(Standing task, TaskState state, std::optional<Reason> reason = {}) {
    task.state = state;
    task.reason = reason;
    return task;
}

Standing moved_by_gate(const Standing& task, Gate gate) {
    if (gate == Gate::broken) return moved(task, TaskState::cancelled, Reason::dependency);
    return moved(task, gate == Gate::open ? TaskState::ready : TaskState::waiting);
}

/// Charges a failed attempt to the right budget, and says whether the task may run again.
bool charge_failure(Standing& task, Reason reason, const Budgets& budgets) {
    if (reason == Reason::launcher_lost && task.state == TaskState::running) {
        return ++task.losses <= budgets.losses;
    }
    if (reason == Reason::launcher_lost || reason == Reason::launcher_stopped) {
        return ++task.interruptions <= budgets.interruptions;
    }
    return ++task.failures <= budgets.retries;
}

}  // namespace

bool is_allowed(TaskState from, TaskState to) {
    return std::ranges::any_of(state_table,
                               [&](const Transition& row) { return row.from == from && row.to == to; });
}

Gate gate_behind(TaskState parent) {
    if (parent == TaskState::done) return Gate::open;
    return has_ended(parent) ? Gate::broken : Gate::closed;
}

Standing after_gate(Standing task, Gate gate) {
    const bool depends = task.state == TaskState::waiting || task.reason == Reason::dependency;
    return depends ? moved_by_gate(task, gate) : task;
}

Standing after_action(Standing task, Action action, Gate gate) {
    switch (action) {
        case Action::cancel:
            // A cancelled task gets the reason `cancelled`, so that a retry of its parent or job cannot
            // revive it.
            if (task.state == TaskState::cancelled) return after_wish(task, Wish::cancel);
            return has_ended(task.state) ? task : after_wish(task, Wish::cancel);
        case Action::hold: return has_ended(task.state) ? task : after_wish(task, Wish::hold);
        case Action::release: return task.state == TaskState::held ? moved_by_gate(task, gate) : task;
        case Action::retry:
            if (task.state != TaskState::failed && task.reason != Reason::failure_limit) return task;
            return moved_by_gate({.attempts = task.attempts}, gate);
    }
    return task;
}

Standing after_wish(Standing task, std::optional<Wish> pending) {
    if (!pending) return task;
    if (pending == Wish::hold) return moved(task, TaskState::held);
    return moved(task, TaskState::cancelled,
                 pending == Wish::cancel ? Reason::cancelled : Reason::failure_limit);
}

Standing after_attempt(Standing task, std::optional<Reason> reason, std::optional<Wish> pending,
                       const Budgets& budgets) {
    ++task.attempts;
    if (!reason) return moved(task, TaskState::done);
    if (reason == Reason::cancelled) return after_wish(task, pending > Wish::hold ? pending : Wish::cancel);
    if (!charge_failure(task, *reason, budgets)) return moved(task, TaskState::failed, reason);
    return after_wish(moved(task, TaskState::ready), pending);
}

Standing after_unfolding(Standing task, std::optional<Wish> pending) {
    ++task.attempts;
    return after_wish(moved(task, TaskState::waiting), pending);
}

std::int64_t& count_in(TaskCounts& counts, TaskState state) {
    constexpr std::array members{&TaskCounts::held,     &TaskCounts::waiting, &TaskCounts::ready,
                                 &TaskCounts::running,  &TaskCounts::done,    &TaskCounts::failed,
                                 &TaskCounts::cancelled};
    return counts.*members.at(static_cast<std::size_t>(state));
}

TaskState job_state(const TaskCounts& counts, std::optional<int> result) {
    // An array that is under way stays running in the instant between two of its tasks.
    if (counts.running > 0 || (counts.ready > 0 && counts.done + counts.failed > 0))
        return TaskState::running;
    if (counts.ready > 0) return TaskState::ready;
    if (counts.held > 0) return TaskState::held;
    if (counts.waiting > 0) return TaskState::waiting;
    if (result) return *result == 0 ? TaskState::done : TaskState::failed;
    if (counts.failed > 0) return TaskState::failed;
    return counts.cancelled > 0 ? TaskState::cancelled : TaskState::done;
}

}  // namespace htcgrid
