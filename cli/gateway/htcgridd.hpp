// Starts and stops personal mode. htcgridd does the work, since only it knows PostgreSQL.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/base/home.hpp"

namespace htcgrid::cli {

/// Returns the exit status.
int call_htcgridd(const Home& home, std::vector<std::string> arguments);

/// Starts personal mode unless it is running.
void ensure_up(const Home& home);

}  // namespace htcgrid::cli
