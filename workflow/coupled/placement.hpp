// Chooses a site for each component of a coupled job. No I/O.
#pragma once

#include "workflow/coupled/description.hpp"

namespace htcgrid::workflow {

struct ComponentPlacement {
    const SiteInfo* site = nullptr;
    Resources resources = Resources();  ///< `cpus` is the number of processes on each node.
    const InstalledProgram* installed_program = nullptr;
};

/// Returns a placement at each site that can run the component. Throws, naming the unmet need, if none can.
[[nodiscard]] std::vector<ComponentPlacement> placements_for(const Component& component, Duration time,
                                                             std::span<const SiteInfo> sites);

/// Returns a placement for each component. Among the layouts within the sites' limits it minimizes, in this
/// order: the components at sites that are down, the data between sites, the predicted wait for the last
/// allocation, and the number of sites. Throws, naming the unmet need, if no layout fits.
[[nodiscard]] std::vector<ComponentPlacement> place_components(const CoupledJob& job,
                                                               std::span<const SiteInfo> sites);

}  // namespace htcgrid::workflow
