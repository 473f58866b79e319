#pragma once

#include "libhtcgrid/config/settings.hpp"

namespace htcgrid::server {

/// Throws if a gateway could not put the next settings into effect. It opens its ports only after a reload
/// has been answered, so a failure there would otherwise look like a success.
void check_gateway_can_change(const Settings& old, const Settings& next);

}  // namespace htcgrid::server
