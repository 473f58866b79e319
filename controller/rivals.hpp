// When tasks whose partitions are queued at one site are to queue at another too. No I/O.
#pragma once

#include "controller/supply.hpp"

namespace htcgrid::controller {

/// Those that count for that site's own orders: the ones that are running, and the ones that are queued
/// there.
[[nodiscard]] std::vector<Supply> seen_from(const std::string& site, std::span<const Supply> supplies);

/// In a race, all of the `candidates`. Otherwise at most the one that is predicted to be quickest, if it is
/// clearly quicker than waiting on.
[[nodiscard]] std::vector<const SiteInfo*> rival_sites(const Need& need,
                                                       std::span<const SiteInfo* const> candidates,
                                                       std::span<const SiteInfo> sites,
                                                       std::span<const Supply> supplies);

}  // namespace htcgrid::controller
