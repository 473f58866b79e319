// The settings in gahp.toml. They need a file because HTCondor starts a GAHP with its daemons' environment,
// and not the user's.
#pragma once

#include "libhtcgrid/client/transport.hpp"

namespace htcgrid::condor {

struct GahpSettings {
    api::Destination gateway;
    fs::path journal;
    Duration keep = std::chrono::days{7};
    std::optional<fs::path> file;
};

/// Reads $HTCGRID_GAHP_CONFIG, or ~/.config/htcgrid/gahp.toml, or /etc/htcgrid/gahp.toml. Settings that the
/// file leaves out are found in the same way as `htcgrid` finds them.
[[nodiscard]] GahpSettings read_gahp_settings();

}  // namespace htcgrid::condor
