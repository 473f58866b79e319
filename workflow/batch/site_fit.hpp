// Chooses the sites for a script, and fits its ranks to their nodes. No I/O.
#pragma once

#include "libhtcgrid/model/site.hpp"
#include "workflow/batch/script.hpp"

namespace htcgrid::workflow {

struct GatewayOffer {
    std::vector<SiteInfo> sites;
    std::vector<Pool> pools{};
};

/// Whether `fit_to_sites` needs to be told of the sites. Most scripts are simple enough to save that request.
[[nodiscard]] bool depends_on_sites(const BatchScript& script);

/// Whether a queue, or a partition of Slurm's, stands for this site.
[[nodiscard]] bool has_queue(const SiteInfo& site, std::string_view queue);

/// Sets the script's layout, and its job's sites and resources. If the job names sites already, those stand.
/// Without an offer, any node is taken to be large enough and any need to be met.
void fit_to_sites(BatchScript& script, const std::optional<GatewayOffer>& offer, Warnings& warnings);

/// Gives the script the layout of its job's resources, after the user has overridden those.
void adopt_resources(BatchScript& script);

}  // namespace htcgrid::workflow
