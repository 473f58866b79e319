#pragma once

#include <list>
#include <map>
#include <vector>

#include "libhtcgrid/store/subscriptions.hpp"
#include "seg/courier.hpp"

namespace htcgrid::seg {

/// The messages that have been read from the database and not yet come back from the courier. It decides
/// which go when, so that peers that are slow or dead leave room for the others.
class Outbox {
public:
    /// Worth reading for one peer at a time.
    static constexpr int batch = 128;

    struct Parcel {
        store::Notice notice;
        Message message;
        std::optional<Courier::Impersonation> as{};
    };

    /// Those of the notices that there is room for.
    [[nodiscard]] std::vector<store::Notice> with_room(std::vector<store::Notice> notices) const;
    void add(Parcel parcel);
    /// Those that may go now. Each counts as under way until it is `returned`.
    [[nodiscard]] std::vector<Parcel> take();
    void returned(const store::Notice& notice);

    [[nodiscard]] bool empty() const { return peers_.empty(); }
    [[nodiscard]] std::vector<store::SubscriptionId> subscriptions() const;

private:
    std::map<store::SubscriptionId, std::string> peers_;  ///< Of those that wait, and those under way.
    std::list<Parcel> waiting_;
    std::map<std::string, int> under_way_;
};

}  // namespace htcgrid::seg
