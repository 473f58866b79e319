// On a remote site's front end, the launcher is the relay of its tunnel (controller/front_end.hpp).
#pragma once

#include <string>

namespace htcgrid::node {

/// Listens on the address of `host`, or of this machine if that is empty, and forwards each connection to the
/// loopback port. The relay sees only encrypted bytes. Returns when standard input ends.
int run_relay(const std::string& port, const std::string& host);

}  // namespace htcgrid::node
