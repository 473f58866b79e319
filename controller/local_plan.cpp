#include "controller/local_plan.hpp"

#include <algorithm>

namespace htcgrid::controller {
namespace {

constexpr Duration join_timeout = std::chrono::seconds{60};

/// Whether some task waits that has too little time here, and would have enough in a new partition.
bool is_too_old(const PartitionInfo& partition, const LocalSiteState& state) {
    if (!partition.time_left) return false;
    const Offer fresh = offer_at(state.site, {});
    Offer present = fresh;
    present.longest_task = *partition.time_left - end_margin;
    return std::ranges::any_of(state.runnable, [&](const Demand& demand) {
        return obstacle(demand, present) && !obstacle(demand, fresh);
    });
}

bool is_useless(const PartitionInfo& partition, const LocalSiteState& state) {
    if (partition.group.is_reserved != state.site.is_reserved) return true;
    if (partition.launchers == 0) return partition.joined > 0 || partition.age > join_timeout;
    return partition.capacity != state.site.node || (partition.tasks == 0 && is_too_old(partition, state));
}

}  // namespace

LocalPlan plan_local_site(const LocalSiteState& state) {
    LocalPlan plan;
    bool has_one = false;
    for (const PartitionInfo& partition : state.partitions) {
        if (partition.state == PartitionState::draining) {
            if (partition.tasks == 0) plan.cancel.push_back(partition.id);
        } else if (is_useless(partition, state)) {
            plan.drain.push_back(partition.id);
        } else {
            has_one = true;
        }
    }
    plan.start = !has_one && state.site.node.cores > 0 && state.pause_left == Duration{};
    return plan;
}

}  // namespace htcgrid::controller
