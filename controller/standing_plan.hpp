// The plan for this machine, where a partition costs nothing: keep one standing. It is a function of values.
#pragma once

#include <vector>

#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {

struct StandingSite {
    SiteInfo site;
    std::vector<PartitionInfo> partitions;  ///< Those that have not ended.
    Duration pause_left{};                  ///< After a failure.
    std::vector<Demand> runnable;
};

struct StandingPlan {
    bool start = false;
    std::vector<PartitionId> drain;
    std::vector<PartitionId> cancel;
};

[[nodiscard]] StandingPlan plan_standing(const StandingSite& state);

}  // namespace htcgrid::controller
