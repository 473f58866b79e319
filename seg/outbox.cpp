#include "seg/outbox.hpp"

#include <ranges>

namespace htcgrid::seg {
namespace {

constexpr int max_in_flight_per_peer = 8;
constexpr std::size_t max_in_flight = 256;
/// Above this total, a peer gets no more entries than it can have in flight, and retries get none.
constexpr std::size_t soft_entry_limit = 2048;
constexpr std::size_t hard_entry_limit = 4096;

const std::string& peer_of(const store::DueCallback& callback) {
    return callback.subscription.consumer.peer;
}

}  // namespace

std::vector<store::DueCallback> Outbox::those_that_fit(std::vector<store::DueCallback> callbacks) const {
    std::map<std::string, int> entries_of_peer;
    for (const auto& [id, peer] : peers_) ++entries_of_peer[peer];
    std::vector<store::DueCallback> taken;
    for (store::DueCallback& callback : callbacks) {
        const std::size_t total = peers_.size() + taken.size();
        const bool is_low_priority =
            callback.failures > 0 || entries_of_peer[peer_of(callback)] >= max_in_flight_per_peer;
        if (total < (is_low_priority ? soft_entry_limit : hard_entry_limit) &&
            entries_of_peer[peer_of(callback)]++ < max_entries_per_peer)
            taken.push_back(std::move(callback));
    }
    return taken;
}

void Outbox::add(Entry entry) {
    peers_[entry.callback.subscription.id] = peer_of(entry.callback);
    waiting_.push_back(std::move(entry));
}

std::vector<Outbox::Entry> Outbox::take() {
    std::vector<Entry> to_send;
    for (auto next = waiting_.begin(); next != waiting_.end();) {
        const auto entry = next++;
        const std::size_t room = entry->callback.failures > 0 ? max_in_flight / 2 : max_in_flight;
        if (peers_.size() - waiting_.size() >= room ||
            in_flight_[peer_of(entry->callback)] == max_in_flight_per_peer)
            continue;
        ++in_flight_[peer_of(entry->callback)];
        to_send.push_back(std::move(*entry));
        waiting_.erase(entry);
    }
    return to_send;
}

void Outbox::mark_finished(const store::DueCallback& callback) {
    peers_.erase(callback.subscription.id);
    if (--in_flight_[peer_of(callback)] == 0) in_flight_.erase(peer_of(callback));
}

std::vector<store::SubscriptionId> Outbox::subscriptions() const {
    const auto ids = std::views::keys(peers_);
    return {ids.begin(), ids.end()};
}

}  // namespace htcgrid::seg
