#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <vector>

#include "launcher/node/task.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::node {

/// The tasks that wait for a slot here, in order, and the measure of how many there should be.
class Backlog {
public:
    /// The prefetch is what this node finished in so long: nothing for long tasks, and for brief ones
    /// enough to cover several trips to the dispatcher.
    static constexpr std::chrono::milliseconds horizon{100};
    /// A task that has waited this long goes back, since a slot elsewhere may be idle.
    static constexpr std::chrono::milliseconds patience{500};

    void push(Task task, Clock::time_point now);
    [[nodiscard]] bool empty() const { return waiting_.empty(); }
    [[nodiscard]] const Task& front() const { return waiting_.front().task; }
    Task pop();

    std::vector<AttemptKey> remove_if(const std::function<bool(const AttemptKey&)>& is_unwanted);
    std::vector<AttemptKey> remove_stale(Clock::time_point now);
    void for_each(const std::function<void(const Task&)>& visit) const;

    void note_finished(int cores, Clock::time_point now);
    /// In cores.
    [[nodiscard]] int prefetch(Clock::time_point now);
    /// Whether there is enough in hand that results can gather before they are sent.
    [[nodiscard]] bool is_well_stocked(Clock::time_point now);

private:
    struct Waiting {
        Task task;
        Clock::time_point since;
    };

    std::deque<Waiting> waiting_;
    int waiting_cores_ = 0;
    std::deque<std::pair<Clock::time_point, int>> finished_;
    int finished_cores_ = 0;
};

}  // namespace htcgrid::node
