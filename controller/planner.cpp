#include "controller/planner.hpp"

#include <algorithm>

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;

constexpr Duration joining_time = 60s;

Duration backoff(int failures) {
    if (failures == 0) return {};
    return std::min<Duration>(250ms * (1U << static_cast<unsigned>(std::min(failures - 1, 10))), 60s);
}

/// Whether some task waits that has too little time here, and would have enough in a new partition.
bool is_too_old(const PartitionInfo& partition, const SiteState& state) {
    if (!partition.time_left || !state.site.time_limit) return false;
    const auto offer_with = [&](Duration time) { return Offer{state.site.name, {}, state.site.node, time}; };
    const Offer present = offer_with(*partition.time_left - end_margin);
    const Offer fresh = offer_with(*state.site.time_limit - partition_overhead);
    return std::ranges::any_of(state.runnable, [&](const Demand& demand) {
        return obstacle(demand, present) && !obstacle(demand, fresh);
    });
}

bool is_useless(const PartitionInfo& partition, const SiteState& state) {
    if (partition.launchers == 0) return partition.was_joined || partition.age > joining_time;
    return partition.capacity != state.site.node || (partition.tasks == 0 && is_too_old(partition, state));
}

}  // namespace

Plan plan_partitions(const SiteState& state) {
    Plan plan;
    bool has_one = false;
    for (const PartitionInfo& partition : state.partitions) {
        if (partition.state == PartitionState::draining) {
            if (partition.tasks == 0) plan.cancel.push_back(partition);
        } else if (is_useless(partition, state)) {
            plan.drain.push_back(partition);
        } else {
            has_one = true;
        }
    }
    plan.start = !has_one && state.site.node.cores > 0 &&
                 state.failures.since_last >= backoff(state.failures.in_a_row);
    return plan;
}

}  // namespace htcgrid::controller
