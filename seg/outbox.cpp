#include "seg/outbox.hpp"

#include <ranges>

namespace htcgrid::seg {
namespace {

constexpr int max_in_flight_per_peer = 8;
constexpr std::size_t max_in_flight = 256;
/// Above this total, a peer gets no more entries than it can have in flight, and retries get none.
constexpr std::size_t soft_entry_limit = 2048;
constexpr std::size_t hard_entry_limit = 4096;

const std::string& peer_of(const store::Notice& notice) {
    return notice.subscription.consumer.peer;
}

}  // namespace

std::vector<store::Notice> Outbox::those_that_fit(std::vector<store::Notice> notices) const {
    std::map<std::string, int> entries_of_peer;
    for (const auto& [id, peer] : peers_) ++entries_of_peer[peer];
    std::vector<store::Notice> taken;
    for (store::Notice& notice : notices) {
        const std::size_t total = peers_.size() + taken.size();
        const bool is_low_priority =
            notice.failures > 0 || entries_of_peer[peer_of(notice)] >= max_in_flight_per_peer;
        if (total < (is_low_priority ? soft_entry_limit : hard_entry_limit) &&
            entries_of_peer[peer_of(notice)]++ < max_entries_per_peer)
            taken.push_back(std::move(notice));
    }
    return taken;
}

void Outbox::add(Entry entry) {
    peers_[entry.notice.subscription.id] = peer_of(entry.notice);
    waiting_.push_back(std::move(entry));
}

std::vector<Outbox::Entry> Outbox::take() {
    std::vector<Entry> to_send;
    for (auto next = waiting_.begin(); next != waiting_.end();) {
        const auto entry = next++;
        const std::size_t room = entry->notice.failures > 0 ? max_in_flight / 2 : max_in_flight;
        if (peers_.size() - waiting_.size() >= room ||
            in_flight_[peer_of(entry->notice)] == max_in_flight_per_peer)
            continue;
        ++in_flight_[peer_of(entry->notice)];
        to_send.push_back(std::move(*entry));
        waiting_.erase(entry);
    }
    return to_send;
}

void Outbox::mark_finished(const store::Notice& notice) {
    peers_.erase(notice.subscription.id);
    if (--in_flight_[peer_of(notice)] == 0) in_flight_.erase(peer_of(notice));
}

std::vector<store::SubscriptionId> Outbox::subscriptions() const {
    const auto ids = std::views::keys(peers_);
    return {ids.begin(), ids.end()};
}

}  // namespace htcgrid::seg
