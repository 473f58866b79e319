// The shell scripts by which an agent runs the components of one leg. No I/O.
#pragma once

#include "workflow/campaign/site_model.hpp"

namespace htcgrid::workflow::campaign {

struct Scripts {
    std::string run;
    std::string stop;
    std::string seal;
};

/// Quotes the paths as shell words, each starting with ./ so that no program takes it for an option.
[[nodiscard]] std::string as_paths(std::span<const std::string> paths);

struct LegSetup {
    int leg = 0;
    Layout layout;
    std::vector<std::vector<std::string>> addresses;  ///< The addresses of the nodes at each site.
    int first_port = 0;
};

/// Returns the scripts of each component.
[[nodiscard]] std::vector<Scripts> scripts_for(const Campaign& campaign, const SiteModel& site_model,
                                               const LegSetup& setup);

}  // namespace htcgrid::workflow::campaign
