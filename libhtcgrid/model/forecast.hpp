// How soon a site would finish some tasks, to judge by its past. The planner chooses by it, and `why` shows
// it.
#pragma once

#include "libhtcgrid/model/site.hpp"

namespace htcgrid {

/// So many of a site's latest partitions count.
inline constexpr int remembered_waits = 100;

/// Whether there are several batch sites. With fewer, the planner needs no predictions.
[[nodiscard]] bool has_choice(std::span<const SiteInfo> sites);

/// A mean of the waits, in which those count most that are recent and of a like size. As they age it sinks
/// to zero, so a site that once was slow gets tried again.
[[nodiscard]] Duration predict_wait(std::span<const QueueWait> waits, int nodes, Duration time_limit);

struct Forecast {
    Duration wait{};
    Duration run{};  ///< Zero if nothing is known.

    [[nodiscard]] Duration turnaround() const { return wait + run; }
};

/// For a new partition at a batch site. Where the program has not run, it is taken to be as quick as
/// elsewhere.
[[nodiscard]] Forecast forecast(const SiteInfo& site, const Demand& demand, const Paces& paces);

/// For a partition that has been queued so long already. Most jobs start at once or wait very long, so the
/// longer it has waited, the longer is likely to remain.
[[nodiscard]] Forecast after_waiting(Forecast fresh, Duration waited);

/// Nothing unless the tasks have a choice of sites.
[[nodiscard]] std::optional<std::string> describe_forecasts(std::span<const SiteInfo> sites,
                                                            const Demand& demand, const Paces& paces);

}  // namespace htcgrid
