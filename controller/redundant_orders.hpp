// Decides when tasks whose partitions are queued at one site also queue at another. It does no I/O.
#pragma once

#include "controller/supply.hpp"

namespace htcgrid::controller {

/// Returns the supplies that count against that site's own orders: all that are running, and those that are
/// queued at that site.
[[nodiscard]] std::vector<Supply> supplies_counted_at(const std::string& site,
                                                      std::span<const Supply> supplies);

/// Returns the sites at which to queue as well. In a race these are all `candidates`. Otherwise it is at most
/// the one that is predicted to be quickest, if that is clearly quicker than waiting on.
[[nodiscard]] std::vector<const SiteInfo*> redundant_sites(const CapacityNeed& need,
                                                           std::span<const SiteInfo* const> candidates,
                                                           std::span<const SiteInfo> sites,
                                                           std::span<const Supply> supplies);

}  // namespace htcgrid::controller
