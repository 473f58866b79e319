// Which component of a coupled job goes to which site. No I/O.
#pragma once

#include "workflow/coupled/description.hpp"

namespace htcgrid::workflow {

struct Berth {
    const SiteInfo* site = nullptr;
    Resources resources;  ///< `cpus` is the processes on each node.
    const Installation* installation = nullptr;
};

/// One for each site that can run it. Throws, naming the unmet need, if there is none.
[[nodiscard]] std::vector<Berth> berths_for(const Component& component, Duration time,
                                            std::span<const SiteInfo> sites);

/// One for each component. Of the layouts within the sites' limits it takes, in this order: the one with the
/// fewest components at sites that are down, the least data between sites, the shortest predicted wait for
/// the last allocation, and the fewest sites. Throws, naming the unmet need, if there is none.
[[nodiscard]] std::vector<Berth> place_components(const CoupledJob& job, std::span<const SiteInfo> sites);

}  // namespace htcgrid::workflow
