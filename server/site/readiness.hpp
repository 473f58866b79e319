#pragma once

namespace htcgrid::server {

/// Tells systemd, if that has started us, so that `systemctl start` returns only once the role serves.
void announce_readiness();

}  // namespace htcgrid::server
