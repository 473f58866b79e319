#include "libhtcgrid/model/site.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/catalogue.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;

constexpr Duration least_overhead = 5s;
constexpr Duration trial_time = 5min;
constexpr int trial_nodes = 2;

bool has_own_allocations(const SiteInfo& site) {
    return site.definition && !site.definition->traits().starts_each_core &&
           !site.definition->traits().sends_files;
}

/// Divides a request that is too wide for one node evenly among several, and keeps each rank whole.
void spread_over_nodes(Resources& needs, int cores_per_node) {
    const int ranks = needs.ranks > 0 ? needs.ranks : needs.cpus;
    const int cores_per_rank = needs.cpus / ranks;
    if (cores_per_rank > cores_per_node) return;
    needs.nodes = (ranks - 1) / (cores_per_node / cores_per_rank) + 1;
    const int ranks_per_node = (ranks - 1) / needs.nodes + 1;
    needs.cpus = ranks_per_node * cores_per_rank;
    if (needs.ranks > 0) needs.ranks = ranks_per_node;
}

bool is_candidate(const SiteInfo& site, const std::string& wanted) {
    return site.is_open() && site.is_among(wanted);
}

}  // namespace

std::string command_site(std::string_view work) {
    return fmt::format("{}-{}", allocation_site, sha256(work).substr(0, 12));
}

bool is_command_site(std::string_view site) {
    return site.starts_with(fmt::format("{}-", allocation_site)) && is_alphanumeric(site, "@-");
}

Duration overhead_of(Duration time_limit) {
    return std::clamp<Duration>(std::chrono::floor<std::chrono::seconds>(time_limit / 10), least_overhead,
                                5min);
}

Duration hand_back_time(Duration time_limit) {
    return std::chrono::floor<std::chrono::seconds>(overhead_of(time_limit) / 3);
}

std::optional<Duration> SiteInfo::longest_task() const {
    if (!time_limit) return std::nullopt;
    return *time_limit - (definition ? overhead_of(*time_limit) : least_overhead);
}

ResourceSet SiteInfo::part_of_node(int cores) const {
    if (!rules.divides_nodes || cores >= node.cores) return node;
    return {cores, node.memory / node.cores * cores};
}

bool SiteInfo::is_among(std::string_view wanted) const {
    return wanted.empty() ? !is_remote() : names_site(wanted, name);
}

PartitionGroup group_at(const SiteInfo& site, const Demand& demand) {
    if (site.definition && site.definition->is_shared && demand.placement != Placement::own)
        return {.queue = demand.queue};
    PartitionGroup group{demand.owner, demand.project, demand.resources.mode, demand.queue, site.is_remote()};
    // A group without the options does not admit the tasks, so they never run without them.
    if (!demand.scheduler_options.empty() && site.definition &&
        site.definition->unusable_option(SchedulerOptions::from_text(demand.scheduler_options)).empty())
        group.scheduler_options = demand.scheduler_options;
    return group;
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

int fewest_node_cores(std::span<const SiteInfo> sites) {
    std::optional<int> fewest;
    for (const SiteInfo& site : sites) {
        if (site.is_open()) fewest = std::min(fewest.value_or(site.node.cores), site.node.cores);
    }
    return fewest.value_or(1);
}

int partition_nodes(const SiteInfo& site, const Demand& demand) {
    if (demand.placement == Placement::own || !site.definition) return demand.resources.nodes;
    int nodes = site.definition->nodes;
    if (demand.placement == Placement::trial)
        nodes = std::min(nodes, std::max(trial_nodes, site.rules.least_nodes));
    return nodes * launchers_per_node(*site.definition, demand.resources.mode);
}

/// A job's own allocation is no longer than it needs, so that the scheduler can fit it in. The extra minute
/// is for its staging.
Duration partition_time(const SiteInfo& site, const Demand& demand, Duration spare) {
    const Duration limit = site.time_limit.value_or(Duration{});
    Duration time = limit;
    if (demand.placement == Placement::trial) time = trial_time;
    if (demand.placement == Placement::own && demand.resources.time > Duration{}) {
        const Duration needed = demand.resources.time + spare + 1min;
        time = std::chrono::ceil<std::chrono::minutes>(needed + overhead_of(needed * 10 / 9));
    }
    return std::min(std::max(time, site.rules.least_time), limit);
}

int launchers_per_node(const SiteDefinition& site, std::optional<NodeMode> mode) {
    return site.traits().starts_each_core && mode == NodeMode::vn ? 2 : 1;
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
    Demand demand{owner, job.project, sites_for(job, sites), job.resources};
    demand.scheduler_options = SchedulerOptions{job.qos, job.constraint, job.reservation}.text();
    Resources& needs = demand.resources;
    int widest = 0;
    for (const SiteInfo& site : sites) {
        if (is_candidate(site, demand.site) && has_own_allocations(site))
            widest = std::max(widest, site.node.cores);
    }
    if (widest == 0 || (!job.own_allocation && needs.nodes == 1)) return demand;
    if (needs.nodes == 1 && needs.mode == NodeMode::vn && needs.cpus > widest)
        spread_over_nodes(needs, widest);
    needs.mode = NodeMode::co;
    demand.placement = Placement::own;
    demand.queue = -1;  // The job's own queue does not exist yet.
    return demand;
}

}  // namespace htcgrid
