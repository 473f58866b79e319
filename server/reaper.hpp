#pragma once

#include <string>
#include <thread>

#include "libhtcgrid/db/hint_bus.hpp"

namespace htcgrid::server {

/// Ends grid jobs, subscriptions and delegated credentials at their termination times, for as long as
/// the thread lives.
[[nodiscard]] std::jthread start_reaper(const std::string& conninfo, db::HintBus& hints);

}  // namespace htcgrid::server
