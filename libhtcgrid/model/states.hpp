// The life of a task: the state table, and the decisions that pick the next state.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/names.hpp"

namespace htcgrid {

inline constexpr std::array every_state{TaskState::held,     TaskState::waiting, TaskState::ready,
                                        TaskState::running,  TaskState::done,    TaskState::failed,
                                        TaskState::cancelled};

struct Transition {
    TaskState from;
    TaskState to;
    std::string_view when;
};

/// The store refuses any other change. A test holds docs/architecture.md to this table.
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
    {TaskState::running, TaskState::waiting, "a node has unfolded into a job, or its script is deferred"},
    {TaskState::running, TaskState::ready, "it failed with retries left, or its launcher went"},
    {TaskState::running, TaskState::done, "it exited with 0"},
    {TaskState::running, TaskState::failed, "it failed with no retries left, or lost too many launchers"},
    {TaskState::running, TaskState::cancelled, "cancelled, and its processes are gone"},
    {TaskState::done, TaskState::waiting, "a final node, when its workflow is retried"},
    {TaskState::failed, TaskState::waiting, "likewise"},
    {TaskState::failed, TaskState::ready, "retried"},
    {TaskState::cancelled, TaskState::waiting, "the failure that cancelled it is being retried"},
    {TaskState::cancelled, TaskState::ready, "retried after the job's failure limit cancelled it"},
}};

[[nodiscard]] bool is_allowed(TaskState from, TaskState to);

/// What a task's parents allow. With several parents, the greatest value holds.
enum class Gate { open, closed, broken };

/// What is to happen to a task that is in a launcher's hands.
enum class Wish { hold, cancel, failure_limit };

enum class Action { cancel, hold, release, retry };

template <>
struct Names<Gate> {
    static constexpr std::array words{"open", "closed", "broken"};
};

template <>
struct Names<Wish> {
    static constexpr std::array words{"hold", "cancel", "failure_limit"};
};

template <>
struct Names<Action> {
    static constexpr std::array words{"cancel", "hold", "release", "retry"};
};

/// All that decides a task's future.
struct Standing {
    TaskState state = TaskState::ready;
    std::optional<Reason> reason;  ///< Only when failed or cancelled.
    int attempts = 0;
    int failures = 0;       ///< Its own fault.
    int losses = 0;         ///< Its launcher vanished while it ran.
    int interruptions = 0;  ///< Its launcher left in good order, or vanished before it was seen to start.
    friend bool operator==(const Standing&, const Standing&) = default;
};

/// How often a task may run again after each kind of ending.
struct Budgets {
    int retries = 0;
    int losses = 3;
    int interruptions = 25;
};

/// The gate that a parent in this state is to its children.
[[nodiscard]] Gate gate_behind(TaskState parent);

/// Its parents changed.
[[nodiscard]] Standing after_gate(Standing task, Gate gate);

/// For a task that no launcher has. An action that does not apply changes nothing.
[[nodiscard]] Standing after_action(Standing task, Action action, Gate gate);

/// For a task that is not running and has not ended.
[[nodiscard]] Standing after_wish(Standing task, std::optional<Wish> wish);

/// An attempt ended, in success if there is no reason. `task.attempts` does not count it yet.
[[nodiscard]] Standing after_attempt(Standing task, std::optional<Reason> reason, std::optional<Wish> wish,
                                     const Budgets& budgets);

/// An attempt ended in a wait: for a job that the task has unfolded into, or for a deferred script.
[[nodiscard]] Standing after_unfolding(Standing task, std::optional<Wish> wish);

[[nodiscard]] std::int64_t& count_in(TaskCounts& counts, TaskState state);
/// A workflow may have a result of its own, which counts once it has ended.
[[nodiscard]] TaskState job_state(const TaskCounts& counts, std::optional<int> result = {});

}  // namespace htcgrid
