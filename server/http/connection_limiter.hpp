#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "libhtcgrid/base/network.hpp"

namespace htcgrid::server {

/// Limits the connections of one listener. When there are too many, one that keeps us waiting is closed to
/// make room, so slow and idle clients cannot shut out the others.
class ConnectionLimiter {
public:
    using Id = std::int64_t;

    explicit ConnectionLimiter(std::size_t limit) : limit_{limit} {}

    /// A new connection counts as waiting. `close` is called at most once, after the entry has been removed.
    [[nodiscard]] Id add(const IpAddress& address, std::function<void()> close);
    void remove(Id id) { entries_.erase(id); }

    /// Records whether we are waiting for the client to send a request or to read a reply.
    void set_waiting(Id id, bool is_waiting);

private:
    struct Entry {
        IpAddress address;
        std::optional<std::int64_t> waiting_since;
        std::function<void()> close;
    };

    /// Closes a connection of the address that has the most: the one that has waited longest, if any waits.
    void make_room();

    std::size_t limit_;
    std::map<Id, Entry> entries_;
    std::int64_t sequence_ = 0;
};

}  // namespace htcgrid::server
