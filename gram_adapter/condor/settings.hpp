// gahp.toml. HTCondor starts a GAHP with its daemons' environment, and not the user's.
#pragma once

#include "libhtcgrid/api/transport.hpp"

namespace htcgrid::condor {

struct GahpSettings {
    api::Destination gateway;
    fs::path journal;
    Duration keep = std::chrono::days{7};
    std::optional<fs::path> file;
};

/// From $HTCGRID_GAHP_CONFIG, or ~/.config/htcgrid/gahp.toml, or /etc/htcgrid/gahp.toml. What that leaves out
/// is found as `htcgrid` finds it.
[[nodiscard]] GahpSettings read_gahp_settings();

}  // namespace htcgrid::condor
