#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {

struct WatchOptions {
    api::Until until = api::Until::all;  ///< `all` or `any`.
    std::optional<Clock::time_point> deadline;
    /// If set, it is called as the jobs change, at most ten times a second. It returns false to stop.
    std::function<bool(std::span<const JobStatus>)> on_change;
    /// `on_change` is also called after this long without a change.
    Duration redraw_interval = std::chrono::hours{1};
    /// Whether the jobs have just been submitted, so that `on_change` need not be called at once.
    bool are_new = false;
};

/// Waits by long polling, which the gateway answers on events. Returns the jobs as last seen.
std::vector<JobStatus> watch_jobs(api::Gateway& gateway, const std::vector<JobId>& jobs,
                                  const WatchOptions& options);

/// If the job is a farm's, this puts the results of its retried shards into the farm's output.
void deliver_to_farm(api::Gateway& gateway, const JobStatus& job);

/// Fetches the ended job's output files, and says on standard error why it did not succeed, if so.
/// Returns false, having said why, unless each file has arrived under its name.
[[nodiscard]] bool fetch_and_explain(api::Gateway& gateway, const JobStatus& job, bool explain_failure);

}  // namespace htcgrid::cli
