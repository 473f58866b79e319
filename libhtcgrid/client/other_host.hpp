// How a command reaches its home's gateway when that runs on another host.
//
// The gateway opens no port for this until it is asked. The command makes a file in the home, whose name is
// the address at which it knows the gateway's host. The gateway listens there with TLS, and writes the port
// into the file. Both sides prove themselves with one key, which only the home's owner can read.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/network.hpp"

namespace htcgrid::api {

/// Returns the address at which we know that host. It is loopback if the name is unknown, as for containers
/// that share one network.
[[nodiscard]] std::string address_of_host(const std::string& host);

/// Asks the gateway to listen on that address, and returns its port if it does so already.
[[nodiscard]] std::optional<std::uint16_t> ask_for_port(const Home& home, const std::string& address);

}  // namespace htcgrid::api
