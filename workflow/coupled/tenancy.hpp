// A job whose script holds an allocation and runs programs in it. It is a coupled job of one component, so it
// never restarts by itself, and it fails with the scheduler's reason if allocations are refused.
#pragma once

#include "libhtcgrid/api/gateway.hpp"

namespace htcgrid::workflow {

struct Tenancy {
    JobDescription job;  ///< It gives the site, and in `resources` the nodes, ranks per node and time.
    std::string script;  ///< The name of the entry of `files` that bash runs.
    std::vector<std::string> arguments;
    std::map<std::string, std::string> files;  ///< The files in its working directory, by name.
};

/// Throws, naming the unmet need, unless the job's site can give it such an allocation.
void check_tenancy(const JobDescription& job, std::span<const SiteInfo> sites);

api::Submitted submit_tenancy(api::Gateway& gateway, const Tenancy& request);

/// Returns the user's unfinished jobs whose keys start with `prefix`, newest first.
[[nodiscard]] std::vector<JobStatus> live_jobs_keyed(api::Gateway& gateway, std::string_view prefix);

/// Returns what the script has printed so far.
[[nodiscard]] TaskOutput said_by(api::Gateway& gateway, JobId job);

/// Cancels the job. It is no error if the job has been purged.
void end_tenancy(api::Gateway& gateway, JobId job);

}  // namespace htcgrid::workflow
