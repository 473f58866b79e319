// Plans for this machine, where a partition costs nothing, so one is always kept. It is a pure function.
#pragma once

#include <vector>

#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {

struct LocalSiteState {
    SiteInfo site;
    std::vector<PartitionInfo> partitions;  ///< The partitions that have not ended.
    Duration pause_left{};                  ///< The backoff that remains after a failure.
    std::vector<Demand> runnable;
};

struct LocalPlan {
    bool start = false;
    std::vector<PartitionId> drain;
    std::vector<PartitionId> cancel;
};

[[nodiscard]] LocalPlan plan_local_site(const LocalSiteState& state);

}  // namespace htcgrid::controller
