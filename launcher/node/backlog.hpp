#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <functional>
#include <vector>

#include "launcher/node/task.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::node {

/// The tasks that wait for a slot here, and the measure of how many there should be. They start in order,
/// but those that go ahead take turns with the others.
class Backlog {
public:
    /// The prefetch is what this node finished in so long: nothing for long tasks, and for brief ones
    /// enough to let their results gather and to cover the trip to the dispatcher.
    static constexpr std::chrono::milliseconds horizon{300};
    /// A task that has waited this long goes back, since a slot elsewhere may be idle.
    static constexpr std::chrono::milliseconds patience{1000};

    void push(Task task, Clock::time_point now);
    [[nodiscard]] bool empty() const { return lines_[0].empty() && lines_[1].empty(); }
    [[nodiscard]] const Task& front() const { return lines_.at(next_line()).front().task; }
    /// The front task, and as followers those behind it that are like it, as far as one of so many slots has
    /// lately finished them in a moment.
    [[nodiscard]] std::deque<Task> pop(Clock::time_point now, int slots,
                                       const std::function<bool(const Task&)>& suits_following);

    std::vector<AttemptKey> remove_if(const std::function<bool(const AttemptKey&)>& is_unwanted);
    std::vector<AttemptKey> remove_stale(Clock::time_point now);
    void for_each(const std::function<void(const Task&)>& visit) const;

    void note_finished(int cores, Clock::time_point now);
    /// In cores.
    [[nodiscard]] int prefetch(Clock::time_point now);
    /// Whether what is in hand will outlast a trip to the dispatcher, so that results can gather.
    [[nodiscard]] bool is_well_stocked(Clock::time_point now, Clock::duration trip);

private:
    struct Waiting {
        Task task;
        Clock::time_point since;
    };

    [[nodiscard]] std::size_t next_line() const;

    std::array<std::deque<Waiting>, 2> lines_;  ///< By `goes_ahead`.
    std::size_t turn_ = 1;
    int waiting_cores_ = 0;
    std::deque<std::pair<Clock::time_point, int>> finished_;
    int finished_cores_ = 0;
};

}  // namespace htcgrid::node
