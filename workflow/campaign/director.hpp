// The process that keeps a campaign going. It is a task on the gateway's machine, so it starts again after
// any crash, and goes on from the archive.
#pragma once

#include "libhtcgrid/api/gateway.hpp"
#include "workflow/campaign/archive.hpp"

namespace htcgrid::workflow::campaign {

/// As job `own`, until the goal is reached, it gives up, or it is stopped. Returns its exit status: 1 if it
/// is not to start again. It prints a line for each leg.
[[nodiscard]] int direct(const Home& home, const Archive& archive, JobId own);

}  // namespace htcgrid::workflow::campaign
