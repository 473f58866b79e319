// Decides which partitions to start and to end. It is a function of values.
#pragma once

#include <vector>

#include "libhtcgrid/store/sites.hpp"

namespace htcgrid::controller {

struct SiteState {
    SiteInfo site;
    std::vector<PartitionInfo> partitions;  ///< Those that have not ended.
    store::SiteFailures failures;
    std::vector<Demand> runnable;
};

struct Plan {
    bool start = false;
    std::vector<PartitionInfo> drain;
    std::vector<PartitionInfo> cancel;
};

/// Keeps one partition of the site's present size standing.
[[nodiscard]] Plan plan_partitions(const SiteState& state);

}  // namespace htcgrid::controller
