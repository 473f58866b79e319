// Holds results back for a moment, until it is clear that the end of the allocation did not cause them.
//
// A scheduler that ends an allocation signals its processes one by one. A task whose child is killed first
// can exit with any status, 0 included, before the launcher has been signalled. Nothing here does I/O.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "launcher/node/task.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::node {

/// A task whose processes are gone, and whose result has not been sent.
struct EndedTask {
    wire::Result result;
    Clock::time_point ended;
    PendingOutputs outputs;
    std::string guest;
    bool has_retries_left = false;
    bool is_expedited = false;
};

struct HoldingTimes {
    Duration result{};
    /// The time until the dispatcher may refill the task's slot. An allocation that is ending should get no
    /// new task.
    Duration slot{};
};

/// The node on which a task has ended.
struct NodeFacts {
    /// This is false only where no scheduler is known to end our processes.
    bool is_in_allocation = false;
    bool is_warned_of_end = false;  ///< Whether the scheduler sends SIGCONT before it ends the allocation.
    bool has_other_tasks = false;   ///< Whether other tasks are running or queued on the node.
};

[[nodiscard]] HoldingTimes holding_times(const wire::Result& result, const NodeFacts& node);

/// Whether the end of the allocation could have caused this result. A task that htcgrid ended itself, by a
/// limit or an order, is not in doubt.
[[nodiscard]] bool may_be_interruption(const wire::Result& result);

/// Turns the result into that of an interrupted attempt, which delivers no files.
void mark_interrupted(wire::Result& result, wire::Ending ending);

class HeldResults {
public:
    void add(EndedTask task, const HoldingTimes& times);

    [[nodiscard]] bool empty() const { return tasks_.empty(); }
    [[nodiscard]] std::vector<AttemptKey> attempts() const;
    /// Returns when the next result or slot is due.
    [[nodiscard]] std::optional<Clock::time_point> next_due() const;

    [[nodiscard]] std::vector<EndedTask> take_due(Clock::time_point now);
    [[nodiscard]] std::vector<EndedTask> take_if(const std::function<bool(const AttemptKey&)>& is_wanted);
    /// Returns a short form of each held result whose slot may now be given to another task.
    [[nodiscard]] std::vector<wire::Result> take_free_slots(Clock::time_point now);

private:
    std::multimap<Clock::time_point, EndedTask> tasks_;
    std::multimap<Clock::time_point, wire::Result> slots_;
};

}  // namespace htcgrid::node
