// The director is the process that keeps a campaign going. It is a task on the gateway's machine, so it is
// restarted after any crash, and resumes from the archive.
#pragma once

#include "libhtcgrid/client/gateway.hpp"
#include "workflow/campaign/archive.hpp"

namespace htcgrid::workflow::campaign {

/// Runs the director as job `own` until it reaches the goal, gives up or is stopped. It prints a line for
/// each leg. Returns the exit status, which is 1 if it must not be restarted.
[[nodiscard]] int run_director(const Home& home, const Archive& archive, JobId own);

/// The start of the key of each job that has directed the campaign.
[[nodiscard]] std::string director_key_prefix(const CampaignReport& report);

}  // namespace htcgrid::workflow::campaign
