#pragma once

#include <list>
#include <map>
#include <vector>

#include "gram_adapter/store/subscriptions.hpp"
#include "seg/http_sender.hpp"

namespace htcgrid::seg {

/// Holds the messages that have been read from the database and whose sending has not finished. It decides
/// which go when, so that slow or dead peers leave room for the others.
class Outbox {
public:
    /// The most callbacks that are held, and so worth reading at a time, for one peer.
    static constexpr int max_entries_per_peer = 128;

    struct Entry {
        store::DueCallback callback;
        Message message;
        std::optional<HttpSender::UserProxy> user_proxy{};
    };

    /// Returns those of the callbacks that there is room for.
    [[nodiscard]] std::vector<store::DueCallback> those_that_fit(
        std::vector<store::DueCallback> callbacks) const;
    void add(Entry entry);
    /// Returns the entries that may be sent now. Each counts as in flight until `mark_finished`.
    [[nodiscard]] std::vector<Entry> take();
    void mark_finished(const store::DueCallback& callback);

    [[nodiscard]] bool empty() const { return peers_.empty(); }
    [[nodiscard]] std::vector<store::SubscriptionId> subscriptions() const;

private:
    /// The peer of each entry, whether it is waiting or in flight.
    std::map<store::SubscriptionId, std::string> peers_;
    std::list<Entry> waiting_;
    std::map<std::string, int> in_flight_;
};

}  // namespace htcgrid::seg
