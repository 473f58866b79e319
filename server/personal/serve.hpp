// The server of personal mode, and further parts that can be added to it by hand.
#pragma once

#include <optional>
#include <vector>

#include "libhtcgrid/config/ticket.hpp"
#include "libhtcgrid/system/home.hpp"

namespace htcgrid::server {

/// The gateway with its grid doors, a dispatcher and the controller, until a signal ends them.
void serve(const Home& home);

/// One more dispatcher on the home's database. Prints its address once it listens.
void serve_dispatcher(const Home& home, const Address& address);

struct TicketRequest {
    fs::path file;
    Group group;
    std::optional<Duration> time_limit;
    std::vector<Address> dispatchers;  ///< By default the server's own.
};

/// Makes a partition for launchers that the user starts, and writes its ticket.
void issue_ticket(const Home& home, TicketRequest request);

}  // namespace htcgrid::server
