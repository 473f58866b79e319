// Predicts from a site's history how soon it would finish some tasks. The planner chooses sites by the
// prediction, and `why` shows it.
#pragma once

#include "libhtcgrid/model/site.hpp"

namespace htcgrid {

/// How many of a site's latest partitions the prediction uses.
inline constexpr int wait_history_size = 100;

/// Whether there are several batch sites. With fewer, the planner needs no predictions.
[[nodiscard]] bool has_several_batch_sites(std::span<const SiteInfo> sites);

/// Returns a weighted mean of the waits. Recent waits of partitions of a similar size weigh most. The mean
/// sinks to zero as the waits age, so a site that once was slow gets tried again.
[[nodiscard]] Duration predict_wait(std::span<const QueueWait> waits, int nodes, Duration time_limit);

struct Forecast {
    Duration wait{};
    Duration run{};  ///< The predicted run time, or zero if it is unknown.

    [[nodiscard]] Duration turnaround() const { return wait + run; }
};

/// Predicts for a new partition at a batch site. If the program has never run there, its mean run time at the
/// other sites is used.
[[nodiscard]] Forecast forecast(const SiteInfo& site, const Demand& demand, const RunTimesBySite& run_times);

/// Adjusts a forecast for a partition that has already been queued for `waited`. Most batch jobs start at
/// once or wait very long, so the longer one has waited, the longer it is likely to go on waiting.
[[nodiscard]] Forecast after_waiting(Forecast fresh, Duration waited);

/// Describes the forecast for each site. Returns nothing unless the tasks have a choice of sites.
[[nodiscard]] std::optional<std::string> describe_forecasts(std::span<const SiteInfo> sites,
                                                            const Demand& demand,
                                                            const RunTimesBySite& run_times);

}  // namespace htcgrid
