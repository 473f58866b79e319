#include "server/http/connection_limiter.hpp"

#include <algorithm>

namespace htcgrid::server {

ConnectionLimiter::Id ConnectionLimiter::add(const IpAddress& address, std::function<void()> close) {
    const Id id = ++sequence_;
    entries_[id] = {address, id, std::move(close)};
    if (entries_.size() > limit_) make_room();
    return id;
}

void ConnectionLimiter::set_waiting(Id id, bool is_waiting) {
    const auto found = entries_.find(id);
    if (found != entries_.end())
        found->second.waiting_since = is_waiting ? std::optional{++sequence_} : std::nullopt;
}

void ConnectionLimiter::make_room() {
    std::map<IpAddress, int> counts;
    for (const auto& [id, found] : entries_) ++counts[found.address];
    const auto victim = std::ranges::max_element(entries_, {}, [&](const auto& entry) {
        const Entry& found = entry.second;
        return std::tuple{counts[found.address], found.waiting_since.has_value(),
                          -found.waiting_since.value_or(0)};
    });
    entries_.extract(victim).mapped().close();
}

}  // namespace htcgrid::server
