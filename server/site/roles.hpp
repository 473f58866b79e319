// Site mode. Each role is a process of its own, runs until a signal ends it, and may have copies on any host.
#pragma once

#include <optional>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/network.hpp"

namespace htcgrid::server {

struct RoleRequest {
    fs::path settings;
    // These override the settings, for a further copy on the same host.
    std::optional<fs::path> socket;
    std::optional<int> https_port;
    std::optional<int> gram_port;
    std::optional<int> page_port;
    std::optional<Address> monitoring;
    std::optional<Address> listen;
};

/// Checks the settings, and makes the secrets and the tables if they are missing. As root it first makes the
/// socket's directory, and then goes on as the services' account.
void initialise_site(const RoleRequest& request);

void run_gateway(const RoleRequest& request);
/// Prints its address once it listens.
void run_dispatcher(const RoleRequest& request);
void run_controller(const RoleRequest& request);

}  // namespace htcgrid::server
