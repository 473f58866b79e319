#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "libhtcgrid/system/network.hpp"

namespace htcgrid::server {

/// The connections of one listener. When there are too many, one that keeps us waiting makes room for
/// the newcomer, so slow and idle clients cannot shut out the others.
class Crowd {
public:
    using Id = std::int64_t;

    explicit Crowd(std::size_t limit) : limit_{limit} {}

    /// The newcomer keeps us waiting. `close` is called at most once, and the member has then left.
    [[nodiscard]] Id join(const IpAddress& address, std::function<void()> close);
    void leave(Id id) { members_.erase(id); }

    /// Whether it is the client's turn: to send a request, or to take a reply.
    void set_waiting(Id id, bool is_waiting);

private:
    struct Member {
        IpAddress address;
        std::optional<std::int64_t> waiting_since;
        std::function<void()> close;
    };

    /// Of the address with the most such connections, the one that has kept us waiting longest.
    void make_room();

    std::size_t limit_;
    std::map<Id, Member> members_;
    std::int64_t clock_ = 0;
};

}  // namespace htcgrid::server
