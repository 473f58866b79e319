// The one computation of how busy the gateway is. Every format only words its result.
#pragma once

#include <span>
#include <vector>

#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::info {

/// The queue `default`, which is the whole gateway; and where there are several sites, one for each.
[[nodiscard]] std::vector<QueueLoad> measure_queues(const Overview& view, std::span<const SiteWork> work);

/// The same entries, for a gateway that does not answer.
[[nodiscard]] Load closed(Load last, Timestamp now);

}  // namespace htcgrid::info
