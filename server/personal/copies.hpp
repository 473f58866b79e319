// Two copies of one home must not run at once: both would run its unfinished jobs, and manage its batch jobs.
// So a home notes the paths at which it has been started, and a copy inherits that note.
#pragma once

#include <optional>

#include "libhtcgrid/base/home.hpp"

namespace htcgrid::server {

/// Returns the original of this home, or a copy of it, whose gateway runs or is starting on any host, or
/// whose launcher still runs on this one.
[[nodiscard]] std::optional<Home> running_copy(const Home& home);

/// Throws if there is a running copy. Otherwise it notes this path, here and in the other copies. The
/// caller holds the lifecycle lock.
void start_as_only_copy(const Home& home);

}  // namespace htcgrid::server
