#include "server/crowd.hpp"

#include <algorithm>

namespace htcgrid::server {

Crowd::Id Crowd::join(const IpAddress& address, std::function<void()> close) {
    const Id id = ++clock_;
    members_[id] = {address, id, std::move(close)};
    if (members_.size() > limit_) make_room();
    return id;
}

void Crowd::set_waiting(Id id, bool is_waiting) {
    const auto member = members_.find(id);
    if (member != members_.end())
        member->second.waiting_since = is_waiting ? std::optional{++clock_} : std::nullopt;
}

void Crowd::make_room() {
    std::map<IpAddress, int> waiting;
    for (const auto& [id, member] : members_) waiting[member.address] += member.waiting_since ? 1 : 0;
    const auto loser = std::ranges::max_element(members_, {}, [&](const auto& entry) {
        const Member& member = entry.second;
        return std::pair{member.waiting_since ? waiting[member.address] : 0,
                         -member.waiting_since.value_or(0)};
    });
    members_.extract(loser).mapped().close();
}

}  // namespace htcgrid::server
