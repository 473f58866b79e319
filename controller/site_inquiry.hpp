// Finds out whether a scheduler would take a site's partitions, by asking it about jobs that never run.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {

/// Returns the scheduler's words if it would certainly refuse a partition of that site, nodes and time.
using AskScheduler = std::function<std::optional<std::string>(const SiteInfo&, int nodes, Duration time)>;

/// Returns the site's rules, with the least nodes and time that the scheduler takes. Throws, with the
/// scheduler's words and the setting to change, if it would never take a partition of the usual size.
[[nodiscard]] QueueRules learn_rules(const SiteInfo& site, const AskScheduler& ask);

}  // namespace htcgrid::controller
