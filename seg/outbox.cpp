#include "seg/outbox.hpp"

namespace htcgrid::seg {
namespace {

constexpr int most_per_peer = 8;
constexpr std::size_t most_under_way = 256;
/// Past this, a peer gets no more than it can have under way.
constexpr std::size_t crowded = 2048;
constexpr std::size_t full = 4096;

const std::string& peer_of(const store::Notice& notice) {
    return notice.subscription.consumer.peer;
}

}  // namespace

std::vector<store::Notice> Outbox::with_room(std::vector<store::Notice> notices) const {
    std::map<std::string, int> held;
    for (const auto& [id, peer] : peers_) ++held[peer];
    std::vector<store::Notice> taken;
    for (store::Notice& notice : notices) {
        const std::size_t total = peers_.size() + taken.size();
        const bool is_doubtful = notice.failures > 0 || held[peer_of(notice)] >= most_per_peer;
        if (total < (is_doubtful ? crowded : full) && held[peer_of(notice)]++ < batch)
            taken.push_back(std::move(notice));
    }
    return taken;
}

void Outbox::add(Parcel parcel) {
    peers_[parcel.notice.subscription.id] = peer_of(parcel.notice);
    waiting_.push_back(std::move(parcel));
}

std::vector<Outbox::Parcel> Outbox::take() {
    std::vector<Parcel> going;
    for (auto next = waiting_.begin(); next != waiting_.end();) {
        const auto parcel = next++;
        const std::size_t room = parcel->notice.failures > 0 ? most_under_way / 2 : most_under_way;
        if (peers_.size() - waiting_.size() >= room || under_way_[peer_of(parcel->notice)] == most_per_peer)
            continue;
        ++under_way_[peer_of(parcel->notice)];
        going.push_back(std::move(*parcel));
        waiting_.erase(parcel);
    }
    return going;
}

void Outbox::returned(const store::Notice& notice) {
    peers_.erase(notice.subscription.id);
    if (--under_way_[peer_of(notice)] == 0) under_way_.erase(peer_of(notice));
}

std::vector<store::SubscriptionId> Outbox::subscriptions() const {
    std::vector<store::SubscriptionId> ids;
    ids.reserve(peers_.size());
    for (const auto& [id, peer] : peers_) ids.push_back(id);
    return ids;
}

}  // namespace htcgrid::seg
