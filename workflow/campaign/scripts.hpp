// The shell scripts by which an agent runs the components of one leg. No I/O.
#pragma once

#include "workflow/campaign/terrain.hpp"

namespace htcgrid::workflow::campaign {

struct Scripts {
    std::string run;
    std::string stop;
    std::string seal;
};

/// Words for a shell, which no program takes for options.
[[nodiscard]] std::string as_paths(std::span<const std::string> paths);

struct Muster {
    int leg = 0;
    Layout layout;
    std::vector<std::vector<std::string>> addresses;  ///< Of the nodes at each site.
    int first_port = 0;
};

/// One for each component.
[[nodiscard]] std::vector<Scripts> scripts_for(const Campaign& campaign, const Terrain& terrain,
                                               const Muster& muster);

}  // namespace htcgrid::workflow::campaign
