#include "controller/supply.hpp"

#include <algorithm>
#include <cmath>

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;

/// After a partition's first launcher, the others are expected for this long.
constexpr Duration gathering_time = 1min;
constexpr double rounding = 1e-6;

std::int64_t free_slots(const Resources& needs, const NodeUse& node) {
    ResourceSet room = node.size;
    room -= node.used;
    return tasks_that_fit(footprint(needs, node.size), room);
}

}  // namespace

bool Supply::accepts(const Demand& demand) const {
    return (expected > 0 || !present.empty()) && !obstacle(demand, offer);
}

Supply::Assigned Supply::assign_tasks(const Demand& demand, std::int64_t tasks, Duration task_time,
                                      Duration window, std::optional<std::int64_t> most_slots) {
    std::int64_t all = expected * free_slots(demand.resources, {offer.node});
    std::int64_t free = all;
    for (const NodeUse& node : present) {
        if (node.refused_owner == demand.owner) continue;
        all += free_slots(demand.resources, {node.size});
        free += free_slots(demand.resources, node);
    }
    window = std::min(window, offer.longest_task.value_or(window));
    const auto rounds_in = [&](Duration time) {
        return static_cast<double>(std::max(time, Duration{}) / std::max<Duration>(task_time, 1ms));
    };
    const Duration busy_time = partition == nullptr ? Duration{} : partition->busy_time;
    const double capacity = static_cast<double>(free) * std::max(rounds_in(window), 1.0) +
                            static_cast<double>(all - free) * rounds_in(window - busy_time);
    const double allowed =
        most_slots ? static_cast<double>(*most_slots) / static_cast<double>(std::max(free, std::int64_t{1}))
                   : 1;
    const double usable = std::min(unclaimed, allowed);
    const double taken = std::min(static_cast<double>(tasks), std::floor(capacity * usable + rounding));
    if (taken <= 0) return {};
    unclaimed -= taken / capacity;
    return {static_cast<std::int64_t>(taken),
            static_cast<std::int64_t>(static_cast<double>(free) * usable + rounding)};
}

Supply supply_of(const PartitionOrder& order, const SiteInfo& site) {
    Supply supply{.offer = offer_at(site, {})};
    supply.offer.group = order.group;
    if (site.rules.divides_nodes) {
        const ResourceSet part = site.part_of_node(order.cores);
        supply.offer.node.cores = part.cores;
        if (part.memory > 0) supply.offer.node.memory = part.memory;
    }
    supply.offer.lifetime = order.time;
    supply.offer.longest_task = order.time - overhead_of(order.time);
    if (site.definition) supply.fill = site.definition->fill;
    const bool is_for_one_job = order.group.queue != 0;
    if (is_for_one_job) supply.offer.nodes = order.nodes;
    supply.expected = is_for_one_job ? 1 : order.nodes;
    return supply;
}

Supply supply_of(const PartitionInfo& partition, const SiteInfo& site) {
    Supply supply = supply_of(PartitionOrder{.group = partition.group,
                                             .nodes = partition.nodes,
                                             .cores = partition.cores,
                                             .time = partition.time_limit.value_or(Duration{})},
                              site);
    supply.partition = &partition;
    if (partition.joined == 0) return supply;
    Offer& offer = supply.offer;
    offer.node = partition.largest_node;
    offer.lifetime = partition.time_limit;
    offer.longest_task =
        partition.time_left ? std::optional{*partition.time_left - end_margin} : std::nullopt;
    supply.present = partition.open_nodes;
    supply.expected =
        partition.run_time < gathering_time ? std::max(supply.expected - partition.joined, 0) : 0;
    return supply;
}

TaskTimeEstimate estimate_task_time(const CapacityNeed& need, std::span<const Supply> supplies) {
    const Duration limit = need.demand.resources.time;
    const Duration mean = need.mean_time.value_or(Duration{});
    if (need.is_mean_reliable) return {mean, true};
    if (limit > Duration{}) return {limit, true};
    Duration served{};
    for (const Supply& supply : supplies) {
        if (supply.partition != nullptr && !obstacle(need.demand, supply.offer))
            served = std::max(served, supply.partition->run_time.value_or(Duration{}));
    }
    // Once some have finished, the wait says less of the rest.
    const Duration waited = std::min(need.age, served) / (need.mean_time ? 4 : 1);
    return {std::max<Duration>({mean, waited, 1s}), false};
}

Duration default_fill(Duration task_time) {
    constexpr int rounds = 40;
    return std::clamp<Duration>(rounds * std::min<Duration>(task_time, 24h), 10min, 4h);
}

}  // namespace htcgrid::controller
