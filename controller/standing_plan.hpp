// Plans for this machine, where a partition costs nothing, so one is always kept. It is a pure function.
#pragma once

#include <vector>

#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {

struct StandingSite {
    SiteInfo site;
    std::vector<PartitionInfo> partitions;  ///< The partitions that have not ended.
    Duration pause_left{};                  ///< The backoff that remains after a failure.
    std::vector<Demand> runnable;
};

struct StandingPlan {
    bool start = false;
    std::vector<PartitionId> drain;
    std::vector<PartitionId> cancel;
};

[[nodiscard]] StandingPlan plan_standing(const StandingSite& state);

}  // namespace htcgrid::controller
