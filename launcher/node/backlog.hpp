#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <vector>

#include "launcher/node/task.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::node {

/// Holds the tasks that wait for a slot on this node, and estimates how many there should be. They start in
/// order, except that expedited tasks alternate with the others.
class Backlog {
public:
    /// The launcher prefetches as much as it has finished within this time. That is nothing for long tasks.
    /// For brief ones it is enough to batch their results and to cover the round trip to the dispatcher.
    static constexpr std::chrono::milliseconds prefetch_window{300};
    /// A task that has waited this long is returned to the dispatcher, since a slot elsewhere may be idle.
    static constexpr std::chrono::milliseconds max_wait{1000};

    void push(Task task, Clock::time_point now);
    [[nodiscard]] bool empty() const { return queues_[0].empty() && queues_[1].empty(); }
    [[nodiscard]] const Task& front() const { return queues_.at(next_queue()).front().task; }
    /// Removes the front task, and the tasks of the same job behind it that can be batched with it. A batch
    /// is about what one of the `slots` has lately finished in 15 ms.
    [[nodiscard]] std::deque<Task> pop(Clock::time_point now, int slots,
                                       const std::function<bool(const Task&)>& can_batch);

    std::vector<AttemptKey> remove_if(const std::function<bool(const AttemptKey&)>& is_unwanted);
    std::vector<AttemptKey> remove_stale(Clock::time_point now);
    void for_each(const std::function<void(const Task&)>& visit) const;

    void note_finished(int cores, Clock::time_point now);
    /// Returns how many cores of tasks should be prefetched.
    [[nodiscard]] int prefetch(Clock::time_point now);
    /// Whether the waiting tasks will outlast a round trip to the dispatcher, so that results can be batched.
    [[nodiscard]] bool outlasts_round_trip(Clock::time_point now, Clock::duration round_trip);

private:
    struct Waiting {
        Task task;
        Clock::time_point since;
    };

    [[nodiscard]] std::size_t next_queue() const;

    /// Ordinary tasks are in the first queue, and expedited tasks in the second.
    std::array<std::deque<Waiting>, 2> queues_;
    std::size_t turn_ = 1;
    int waiting_cores_ = 0;
    std::deque<std::pair<Clock::time_point, int>> finished_;
    int finished_cores_ = 0;
};

}  // namespace htcgrid::node
