// The life of a task: the state table, and the decisions that pick the next state.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include <htcgrid/status.hpp>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid {

inline constexpr std::array every_state{TaskState::held,     TaskState::waiting, TaskState::ready,
                                        TaskState::running,  TaskState::done,    TaskState::failed,
                                        TaskState::cancelled};

struct Transition {
    TaskState from;
    TaskState to;
    std::string_view when;
};

/// The store refuses any other change. A test checks that docs/development/architecture.md matches this
/// table.
inline constexpr std::array<Transition, 21> state_table{{
    {TaskState::held, TaskState::waiting, "released before its parents are done"},
    {TaskState::held, TaskState::ready, "released"},
    {TaskState::held, TaskState::cancelled, "cancelled, or released after a parent failed"},
    {TaskState::waiting, TaskState::held, "held"},
    {TaskState::waiting, TaskState::ready, "its last parent is done"},
    {TaskState::waiting, TaskState::cancelled, "cancelled, or a parent failed"},
    {TaskState::ready, TaskState::held, "held"},
    {TaskState::ready, TaskState::running, "a launcher started it"},
    {TaskState::ready, TaskState::failed, "too many launchers were lost while they had it prefetched"},
    {TaskState::ready, TaskState::cancelled, "cancelled"},
    {TaskState::running, TaskState::held, "it would run again, but was held meanwhile"},
    {TaskState::running, TaskState::waiting, "it has submitted a child job, or its script is deferred"},
    {TaskState::running, TaskState::ready, "it failed with retries left, or its launcher went"},
    {TaskState::running, TaskState::done, "it exited with 0"},
    {TaskState::running, TaskState::failed, "it failed with no retries left, or lost too many launchers"},
    {TaskState::running, TaskState::cancelled, "cancelled, and its processes are gone"},
    {TaskState::done, TaskState::waiting, "a final node, when its workflow is retried"},
    {TaskState::failed, TaskState::waiting,
     "its child job is retried, or it is a retried workflow's final node"},
    {TaskState::failed, TaskState::ready, "retried"},
    {TaskState::cancelled, TaskState::waiting, "the failure that cancelled it is being retried"},
    {TaskState::cancelled, TaskState::ready, "retried after a failure limit or a user cancelled it"},
}};

[[nodiscard]] bool is_allowed(TaskState from, TaskState to);

/// What a task's parents allow. With several parents, the greatest value holds.
enum class Gate { open, closed, broken };

/// A hold or cancel that takes effect when a launcher gives the task up.
enum class PendingAction { hold, cancel, failure_limit };

enum class Action { cancel, hold, release, retry };

/// Whether a job takes more tasks from its owner.
enum class Openness {
    closed,
    open,
    held,       ///< It is open, and new tasks are held.
    cut_short,  ///< It was cancelled or stopped while it was open, so it cannot count as done.
};

[[nodiscard]] constexpr bool is_open(Openness openness) {
    return openness == Openness::open || openness == Openness::held;
}

/// Returns a job's openness after an action on the whole job. A retry opens a job that was cut short.
[[nodiscard]] Openness after_action(Openness openness, Action action);

template <>
struct Names<Openness> {
    static constexpr std::array words{"closed", "open", "held", "cut_short"};
};

template <>
struct Names<Gate> {
    static constexpr std::array words{"open", "closed", "broken"};
};

template <>
struct Names<PendingAction> {
    static constexpr std::array words{"hold", "cancel", "failure_limit"};
};

template <>
struct Names<Action> {
    static constexpr std::array words{"cancel", "hold", "release", "retry"};
};

/// A task's state, with the counters that decide whether it may run again.
struct TaskLifecycle {
    TaskState state = TaskState::ready;
    std::optional<Reason> reason;  ///< It is set only if the task has failed or was cancelled.
    int attempts = 0;
    int failures = 0;  ///< How many attempts failed through the task's own fault.
    int losses = 0;    ///< How often its launcher vanished while the task ran.
    /// How often its launcher stopped cleanly, or vanished before the task was seen to start.
    int interruptions = 0;
    int retries = 0;  ///< How many of its own failures it may have, and still run again.
    int group = 0;    ///< The number of its task group, or 0 if its job is all one group.
    friend bool operator==(const TaskLifecycle&, const TaskLifecycle&) = default;
};

/// How often a task may run again after an ending that is not its own fault.
struct RetryBudgets {
    int losses = 3;
    int interruptions = 25;
};

/// How a parent must end for an edge to open.
enum class Condition { success, any_end, failure };

/// Returns the state of the edges from a parent that is in this state.
[[nodiscard]] Gate gate_from_parent(TaskState parent, Condition condition = Condition::success);

/// Updates a task after the state of its parents has changed.
[[nodiscard]] TaskLifecycle after_gate(TaskLifecycle task, Gate gate);

/// Applies a user's action to a task that no launcher has. An action that does not apply changes nothing.
[[nodiscard]] TaskLifecycle after_action(TaskLifecycle task, Action action, Gate gate);

/// Whether a retry takes this task. A task that the user has cancelled is taken only on request.
[[nodiscard]] bool is_retried(const TaskLifecycle& task, bool with_cancelled = false);
/// Gives a task that has ended new budgets, and lets it run as soon as its parents allow.
[[nodiscard]] TaskLifecycle after_retry(const TaskLifecycle& task, Gate gate);

/// Updates a task that is to run again with more memory or time, which costs it none of its retries.
[[nodiscard]] TaskLifecycle after_growth(TaskLifecycle task, int new_group,
                                         std::optional<PendingAction> pending);

/// Applies a pending action, if there is one, to a task that is not running and has not ended.
[[nodiscard]] TaskLifecycle after_pending_action(TaskLifecycle task, std::optional<PendingAction> pending);

/// Updates a task after an attempt has ended. No reason means success. `task.attempts` must not count this
/// attempt yet.
[[nodiscard]] TaskLifecycle after_attempt(TaskLifecycle task, std::optional<Reason> reason,
                                          std::optional<PendingAction> pending, const RetryBudgets& budgets);

/// Updates a task after an attempt that leaves it waiting for a child job or for a deferred script.
[[nodiscard]] TaskLifecycle after_suspension(TaskLifecycle task, std::optional<PendingAction> pending);

[[nodiscard]] std::int64_t& count_in(TaskCounts& counts, TaskState state);
/// Derives a job's state from its tasks. A workflow may have a `result` of its own, which decides the state
/// once all tasks have ended. An open job waits for more tasks instead of ending.
[[nodiscard]] TaskState job_state(const TaskCounts& counts, std::optional<int> result = {},
                                  Openness openness = Openness::closed);
/// A task is stored as waiting while a child job does its work. This counts that many tasks as running.
[[nodiscard]] TaskCounts with_child_jobs_running(TaskCounts counts, std::int64_t tasks);

}  // namespace htcgrid
