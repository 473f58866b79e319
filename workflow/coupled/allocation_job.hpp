// A job whose script holds an allocation and runs programs in it. It is a coupled job of one component, so it
// never restarts by itself, and it fails with the scheduler's reason if allocations are refused.
#pragma once

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::workflow {

struct AllocationJob {
    JobDescription job;  ///< It gives the site, and in `resources` the nodes, ranks per node and time.
    std::string script;  ///< The name of the entry of `files` that bash runs.
    std::vector<std::string> arguments;
    std::map<std::string, std::string> files;  ///< The files in its working directory, by name.
};

/// Throws, naming the unmet need, unless the job's site can give it such an allocation.
void check_allocation_job(const JobDescription& job, std::span<const SiteInfo> sites);

api::Submitted submit_allocation_job(api::Gateway& gateway, const AllocationJob& request);

/// Returns the user's unfinished jobs whose keys start with `prefix`, newest first.
[[nodiscard]] std::vector<JobStatus> live_jobs_with_key_prefix(api::Gateway& gateway,
                                                               std::string_view prefix);

/// Returns what the script has printed so far.
[[nodiscard]] TaskOutput output_so_far(api::Gateway& gateway, JobId job);

/// Cancels the job. It is no error if the job has been purged.
void cancel_unless_purged(api::Gateway& gateway, JobId job);

/// A recorded id is checked with this, because at another gateway it belongs to some other job.
[[nodiscard]] bool has_key_prefix(api::Gateway& gateway, JobId job, std::string_view prefix);

}  // namespace htcgrid::workflow
