#pragma once

#include <mutex>
#include <set>

#include "launcher/dispatcher/service.hpp"
#include "libhtcgrid/base/home.hpp"

namespace htcgrid::server {

inline constexpr const char* loopback = "127.0.0.1";

/// The dispatcher of personal mode listens on loopback, until a site or a ticket needs it on an address that
/// other nodes can reach. It then stays there, across restarts, until `down`.
class DispatcherAddresses {
public:
    DispatcherAddresses(Home home, dispatcher::Service& dispatcher);

    /// Returns the address for a launcher that knows this machine as `host`, and listens there. It is
    /// thread-safe.
    [[nodiscard]] Address open(const std::string& host);

    static void forget(const Home& home);

private:
    Home home_;
    dispatcher::Service& dispatcher_;
    std::mutex mutex_;
    std::set<std::string> addresses_;
};

}  // namespace htcgrid::server
