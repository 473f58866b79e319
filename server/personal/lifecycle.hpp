// `htcgrid up` and `htcgrid down`.
#pragma once

#include <optional>

#include "libhtcgrid/system/home.hpp"

namespace htcgrid::server {

/// Starts whatever is not running, and returns once tasks can run.
void bring_up(const Home& home, std::optional<int> slots);

/// Returns once every process is gone.
void take_down(const Home& home);

}  // namespace htcgrid::server
