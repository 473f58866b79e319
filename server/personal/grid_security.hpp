// The certificates behind `htcgrid up --grid`.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/base/home.hpp"
#include "server/api/authenticator.hpp"

namespace htcgrid::server {

/// Returns the path of the proxy of the one user that a home's own CA knows.
[[nodiscard]] fs::path own_proxy(const Home& home);

/// Makes whatever is missing of a CA, a host certificate for that name, a user with a proxy, and a
/// grid-mapfile for that user.
void make_own_grid_security(const Home& home, const std::string& host_name);

/// Throws if the grid listeners could not open with these files, and returns warnings about lesser problems.
[[nodiscard]] std::vector<std::string> check_grid_security(const GridSecurity& security,
                                                           const GridSettings& settings);

}  // namespace htcgrid::server
