// The server of personal mode, and the dispatchers and partitions that can be added to it by hand.
#pragma once

#include <optional>
#include <vector>

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/config/ticket.hpp"

namespace htcgrid::server {

/// Runs the gateway with its grid listeners, a dispatcher and the controller, until a signal ends them.
void serve(const Home& home);

/// Runs one more dispatcher on the home's database, and prints its address once it listens.
void serve_dispatcher(const Home& home, const Address& address);

struct TicketRequest {
    fs::path file;
    PartitionGroup group;
    std::optional<Duration> time_limit;
    std::vector<Address> dispatchers;  ///< The default is the server's own dispatcher.
};

/// Makes a partition for launchers that the user starts, and writes its ticket.
void issue_ticket(const Home& home, TicketRequest request);

}  // namespace htcgrid::server
