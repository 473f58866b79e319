#include "bench/batch_queue.hpp"

#include <utility>

namespace htcgrid::bench {

void BatchQueue::submit(const Request& request) {
    waiting_.push_back(request);
    has_changed_ = true;
}

void BatchQueue::cancel(std::int64_t id) {
    waiting_.remove_if([&](const Request& request) { return request.id == id; });
    std::erase_if(running_, [&](const auto& entry) {
        if (entry.second.request.id == id) free_ += entry.second.request.nodes;
        return entry.second.request.id == id;
    });
    has_changed_ = true;
}

std::pair<Duration, int> BatchQueue::reservation_for(int nodes) const {
    std::multimap<Duration, int> deadlines;
    for (const auto& [end, run] : running_) deadlines.emplace(run.deadline, run.request.nodes);
    int spare = free_ - nodes;
    for (const auto& [deadline, freed] : deadlines) {
        spare += freed;
        if (spare >= 0) return {deadline, spare};
    }
    return {Duration::max(), 0};
}

std::vector<std::int64_t> BatchQueue::advance(Duration now) {
    for (; next_end() <= now; running_.erase(running_.begin())) {
        free_ += running_.begin()->second.request.nodes;
        has_changed_ = true;
    }
    std::vector<std::int64_t> started;
    if (!std::exchange(has_changed_, false)) return started;
    std::optional<std::pair<Duration, int>> reservation;  // It is made for the first job that must wait.
    waiting_.remove_if([&](const Request& request) {
        if (request.nodes > free_) {
            if (!reservation) reservation = reservation_for(request.nodes);
            return false;
        }
        if (reservation && now + request.limit > reservation->first) {
            if (request.nodes > reservation->second) return false;
            reservation->second -= request.nodes;
        }
        free_ -= request.nodes;
        running_.emplace(now + std::min(request.length, request.limit), Run{request, now + request.limit});
        if (request.id != 0) started.push_back(request.id);
        return true;
    });
    return started;
}

}  // namespace htcgrid::bench
