// The one computation of how busy the gateway is. Every format only words its result.
#pragma once

#include <span>
#include <vector>

#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::info {

/// The queue `default`, which is the whole gateway; and where there are several sites, one for each.
[[nodiscard]] std::vector<QueueLoad> measure_queues(const Overview& view, std::span<const SiteWork> work);

/// During an outage the gateway is not up, no slot counts as free, and no wait can be estimated.
[[nodiscard]] Load with_outages(Load load, std::vector<Outage> outages);

/// The same entries, for a gateway that does not answer.
[[nodiscard]] Load closed(Load last, Timestamp now);

}  // namespace htcgrid::info
