// A script that holds an allocation, and runs things in it. It is a coupled job of one component, so it never
// starts again by itself, and fails with the scheduler's reason if allocations are refused.
#pragma once

#include "libhtcgrid/api/gateway.hpp"

namespace htcgrid::workflow {

struct Tenancy {
    JobDescription job;  ///< With its site, and in `resources` the nodes, the ranks on each, and the time.
    std::string script;  ///< The one of `files` that bash runs.
    std::vector<std::string> arguments;
    std::map<std::string, std::string> files;  ///< By name. It starts in a directory with these.
};

/// Throws, naming the unmet need, unless its site can give it such an allocation.
void check_tenancy(const JobDescription& job, std::span<const SiteInfo> sites);

api::Submitted submit_tenancy(api::Gateway& gateway, const Tenancy& tenancy);

/// Those of the user's jobs that have not ended, and whose keys begin so. The newest comes first.
[[nodiscard]] std::vector<JobStatus> live_jobs_keyed(api::Gateway& gateway, std::string_view prefix);

/// What the script has printed so far.
[[nodiscard]] TaskOutput said_by(api::Gateway& gateway, JobId job);

/// Cancels it, unless it has been purged.
void end_tenancy(api::Gateway& gateway, JobId job);

}  // namespace htcgrid::workflow
