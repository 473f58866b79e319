#include "launcher/node/backlog.hpp"

#include <algorithm>

namespace htcgrid::node {
namespace {

/// A batch runs on the cores and devices of its first task, with that task's shared description.
bool shares_allotment(const Task& first, const Task& next) {
    return next.shared == first.shared && next.size == first.size && next.spec->pin == first.spec->pin;
}

}  // namespace

void Backlog::push(Task task, Clock::time_point now) {
    waiting_cores_ += task.size.cores;
    std::deque<Waiting>& queue = queues_.at(task.is_expedited ? 1 : 0);
    queue.push_back({std::move(task), now});
}

std::size_t Backlog::next_queue() const {
    return queues_.at(turn_).empty() ? 1 - turn_ : turn_;
}

std::deque<Task> Backlog::pop(Clock::time_point now, int slots,
                              const std::function<bool(const Task&)>& can_batch) {
    constexpr std::chrono::milliseconds batch_time{15};
    const std::size_t number = next_queue();
    turn_ = 1 - number;
    // A batch leaves enough tasks for the other slots.
    const auto most_cores =
        std::min<std::int64_t>(prefetch(now) * batch_time / prefetch_window, waiting_cores_ / 2) / slots;
    const int cores_before = waiting_cores_;
    std::deque<Waiting>& queue = queues_.at(number);
    std::deque<Task> tasks;
    const auto fits_batch = [&](const Task& next) {
        return cores_before - waiting_cores_ + next.size.cores <= most_cores && !next.is_expedited &&
               shares_allotment(tasks.front(), next) && can_batch(tasks.front()) && can_batch(next);
    };
    while (tasks.empty() || (!queue.empty() && fits_batch(queue.front().task))) {
        waiting_cores_ -= tasks.emplace_back(std::move(queue.front().task)).size.cores;
        queue.pop_front();
    }
    return tasks;
}

std::vector<AttemptKey> Backlog::remove_if(const std::function<bool(const AttemptKey&)>& is_unwanted) {
    std::vector<AttemptKey> removed;
    for (std::deque<Waiting>& queue : queues_) {
        std::erase_if(queue, [&](const Waiting& entry) {
            if (!is_unwanted(entry.task.key)) return false;
            waiting_cores_ -= entry.task.size.cores;
            removed.push_back(entry.task.key);
            return true;
        });
    }
    return removed;
}

std::vector<AttemptKey> Backlog::remove_stale(Clock::time_point now) {
    const auto is_stale = [&](const auto& queue) {
        return !queue.empty() && now - queue.front().since >= max_wait;
    };
    if (std::ranges::none_of(queues_, is_stale)) return {};
    // The tasks behind a stale one are removed too, or they would overtake it.
    return remove_if([](const AttemptKey&) { return true; });
}

void Backlog::for_each(const std::function<void(const Task&)>& visit) const {
    for (const std::deque<Waiting>& queue : queues_) {
        for (const Waiting& entry : queue) visit(entry.task);
    }
}

void Backlog::note_finished(int cores, Clock::time_point now) {
    finished_.emplace_back(now, cores);
    finished_cores_ += cores;
}

int Backlog::prefetch(Clock::time_point now) {
    for (; !finished_.empty() && now - finished_.front().first > prefetch_window; finished_.pop_front()) {
        finished_cores_ -= finished_.front().second;
    }
    return finished_cores_;
}

bool Backlog::outlasts_round_trip(Clock::time_point now, Clock::duration round_trip) {
    const int finished = prefetch(now);
    if (finished == 0) return !empty();
    const Clock::duration lasts = (now - finished_.front().first) * waiting_cores_ / finished;
    return lasts > std::min<Clock::duration>(2 * round_trip, prefetch_window / 2);
}

}  // namespace htcgrid::node
