// Implements `htcgrid up` and `htcgrid down`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/base/home.hpp"

namespace htcgrid::server {

struct UpRequest {
    std::optional<int> slots;
    std::vector<std::string> resources;  ///< Each is NAME=AMOUNT. Other names keep their earlier amounts.
    bool takes_over = false;             ///< Whether to take the home over from a host that is gone.
    bool upgrades_database = false;
    std::optional<int> temporary_user;  ///< The pid of the command for which a temporary gateway is to run.
    bool grid = false;                  ///< The next three options imply this one.
    std::optional<fs::path> grid_security;
    std::optional<int> https_port;
    std::optional<int> gram_port;

    /// Whether it asks for anything beyond a gateway that runs somewhere.
    [[nodiscard]] bool has_options() const {
        return slots || !resources.empty() || takes_over || upgrades_database || grid || grid_security ||
               https_port || gram_port;
    }
};

/// Starts whatever is not running, and returns once tasks can run.
void bring_up(const Home& home, const UpRequest& request);

/// Returns once every process is gone.
void take_down(const Home& home);

}  // namespace htcgrid::server
