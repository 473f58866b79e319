#include "launcher/node/backlog.hpp"

namespace htcgrid::node {

void Backlog::push(Task task, Clock::time_point now) {
    waiting_cores_ += task.size.cores;
    waiting_.push_back({std::move(task), now});
}

Task Backlog::pop() {
    Task task = std::move(waiting_.front().task);
    waiting_.pop_front();
    waiting_cores_ -= task.size.cores;
    return task;
}

std::vector<AttemptKey> Backlog::remove_if(const std::function<bool(const AttemptKey&)>& is_unwanted) {
    std::vector<AttemptKey> removed;
    std::erase_if(waiting_, [&](const Waiting& entry) {
        if (!is_unwanted(entry.task.key)) return false;
        waiting_cores_ -= entry.task.size.cores;
        removed.push_back(entry.task.key);
        return true;
    });
    return removed;
}

std::vector<AttemptKey> Backlog::remove_stale(Clock::time_point now) {
    if (empty() || now - waiting_.front().since < patience) return {};
    // Those behind it go too, or they would overtake it.
    return remove_if([](const AttemptKey&) { return true; });
}

void Backlog::for_each(const std::function<void(const Task&)>& visit) const {
    for (const Waiting& entry : waiting_) visit(entry.task);
}

void Backlog::note_finished(int cores, Clock::time_point now) {
    finished_.emplace_back(now, cores);
    finished_cores_ += cores;
}

int Backlog::prefetch(Clock::time_point now) {
    for (; !finished_.empty() && now - finished_.front().first > horizon; finished_.pop_front()) {
        finished_cores_ -= finished_.front().second;
    }
    return finished_cores_;
}

bool Backlog::is_well_stocked(Clock::time_point now) {
    return 2 * waiting_cores_ > prefetch(now);
}

}  // namespace htcgrid::node
