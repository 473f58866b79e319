#pragma once

#include <map>

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/config/log.hpp"
#include "server/endpoints/gateway.hpp"

namespace htcgrid::server {

/// The gateway's side of libhtcgrid/client/other_host.hpp.
class HostPorts {
public:
    HostPorts(Home home, Gateway& gateway);

    /// Listens on each address that a command has asked for, and writes the port into its file.
    void answer_requests();

private:
    [[nodiscard]] std::uint16_t port_at(const std::string& address);

    Home home_;
    Gateway& gateway_;
    auth::Credential credential_;
    std::map<std::string, std::uint16_t> ports_;
    log::RateLimitedWarning warn_;
};

}  // namespace htcgrid::server
