#include "libhtcgrid/model/site.hpp"

#include <algorithm>

#include "libhtcgrid/model/limits.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;

constexpr Duration least_overhead = 5s;

/// On Blue Gene/L no process can start others across nodes.
bool has_own_allocations(const SiteInfo& site) {
    return site.definition && site.definition->scheduler != Scheduler::cobalt_bgl;
}

bool is_candidate(const SiteInfo& site, const std::string& wanted) {
    return site.is_open() && (wanted.empty() || wanted == site.name);
}

}  // namespace

Duration overhead_of(Duration time_limit) {
    return std::clamp<Duration>(std::chrono::floor<std::chrono::seconds>(time_limit / 10), least_overhead,
                                5min);
}

Duration parting_time(Duration time_limit) {
    return std::chrono::floor<std::chrono::seconds>(overhead_of(time_limit) / 3);
}

std::optional<Duration> SiteInfo::longest_task() const {
    if (!time_limit) return std::nullopt;
    return *time_limit - (definition ? overhead_of(*time_limit) : least_overhead);
}

Group group_at(const SiteInfo& site, const Demand& demand) {
    if (site.definition && site.definition->is_shared && demand.placement != Placement::own)
        return {.queue = demand.queue};
    return {demand.owner, demand.project, demand.resources.mode, demand.queue};
}

Offer offer_at(const SiteInfo& site, const Demand& demand) {
    Offer offer{site.name,      {.is_reserved = site.is_reserved}, site.node, site.longest_task(), 1,
                site.time_limit};
    if (!site.definition) return offer;
    if (offer.node.memory == 0) offer.node.memory = limits::node_memory;
    if (demand.placement != Placement::own || has_own_allocations(site)) offer.group = group_at(site, demand);
    if (demand.placement == Placement::own) offer.nodes = site.max_nodes.value_or(limits::nodes);
    return offer;
}

std::vector<Offer> offers_at(std::span<const SiteInfo> sites, const Demand& demand) {
    std::vector<Offer> offers;
    for (const SiteInfo& site : sites) {
        if (is_candidate(site, demand.site)) offers.push_back(offer_at(site, demand));
    }
    return offers;
}

int launchers_per_node(const SiteDefinition& site, std::optional<NodeMode> mode) {
    return site.scheduler == Scheduler::cobalt_bgl && mode == NodeMode::vn ? 2 : 1;
}

std::optional<double> core_hours_left(const SiteInfo& site, std::span<const PartitionInfo> partitions) {
    if (!site.definition || !site.definition->core_hours) return std::nullopt;
    double left = *site.definition->core_hours - site.core_hours_spent;
    for (const PartitionInfo& partition : partitions) {
        if (partition.site == site.name)
            left -= core_hours(std::int64_t{partition.nodes} * partition.cores,
                               partition.time_limit.value_or(Duration{}));
    }
    return left;
}

Demand demand_of(const std::string& owner, const JobDescription& job, std::span<const SiteInfo> sites) {
    Demand demand{owner, job.project, job.site, job.resources};
    Resources& needs = demand.resources;
    int widest = 0;
    for (const SiteInfo& site : sites) {
        if (is_candidate(site, job.site) && has_own_allocations(site))
            widest = std::max(widest, site.node.cores);
    }
    if (widest == 0 || (!job.own_allocation && needs.nodes == 1)) return demand;
    if (needs.nodes == 1 && needs.mode == NodeMode::vn && needs.cpus > widest) {
        needs.nodes = (needs.cpus - 1) / widest + 1;
        needs.cpus = (needs.cpus - 1) / needs.nodes + 1;
    }
    needs.mode = NodeMode::co;
    demand.placement = Placement::own;
    demand.queue = -1;  // It has none yet.
    return demand;
}

}  // namespace htcgrid
