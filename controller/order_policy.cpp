#include "controller/order_policy.hpp"

#include <algorithm>

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;

template <class Map>
Map::mapped_type value_at(const Map& map, const typename Map::key_type& key) {
    const auto found = map.find(key);
    return found == map.end() ? typename Map::mapped_type{} : found->second;
}

double cost_of(const PartitionOrder& order) {
    return core_hours(std::int64_t{order.nodes} * order.cores, order.time);
}

/// Shortens the order to fit the budget, and returns whether it is still long enough for the tasks.
bool shorten(PartitionOrder& order, const Demand& demand, double affordable, Duration least) {
    if (cost_of(order) <= affordable) return true;
    order.time =
        std::chrono::floor<std::chrono::minutes>(order.time * (std::max(affordable, 0.0) / cost_of(order)));
    return order.time >= std::max<Duration>(least, 1min) &&
           order.time - overhead_of(order.time) >= demand.resources.time;
}

}  // namespace

OrderPolicy::OrderPolicy(const PlannerInput& input)
    : snapshot_{input.snapshot}, turns_{input.turns}, shares_{input.shares} {
    const SiteSnapshot& snapshot = snapshot_;
    for (const Gang& gang : input.gangs) {
        for (const GangMember& member : gang.members) gangs_[member.demand.queue] = &gang;
    }
    for (const CapacityNeed& need : input.needs) waiting_queues_.insert(need.demand.queue);
    for (const SiteInfo& site : snapshot.sites) {
        if (const auto left = core_hours_left(site, snapshot.partitions)) core_hours_left_[site.name] = *left;
    }
    for (const PartitionInfo& partition : snapshot.partitions) {
        if (partition.tag.empty()) continue;
        balances_of(partition.group).hold_cores(cores_of(partition.site, partition.nodes));
        count(partition.site, partition.group, partition.cores,
              partition.is_unproved() && partition.state != PartitionState::draining,
              partition.is_in_doubt());
    }
}

void OrderPolicy::count(const std::string& site, const PartitionGroup& group, int cores, bool is_unproved,
                        bool is_in_doubt) {
    const std::string owner = group.owner.value_or("");
    ++by_site_[site];
    ++by_site_and_owner_[{site, owner}];
    ++by_group_[group];
    GroupCounts& counts = by_site_and_group_[{site, group}];
    counts.most_cores = std::max(counts.most_cores, cores);
    if (is_unproved) ++counts.unproved;
    if (is_in_doubt) counts.is_in_doubt = true;
    if (is_unproved && group.queue != 0) ++by_site_and_group_[{site, fairness_group(group)}].unproved;
}

OwnerBalances OrderPolicy::balances_of(const PartitionGroup& group) const {
    return shares_.balances_of(group.owner.value_or(""), group.project.value_or(""));
}

std::int64_t OrderPolicy::cores_of(const std::string& site, int nodes) const {
    const SiteInfo& info = *std::ranges::find(snapshot_.sites, site, &SiteInfo::name);
    return std::int64_t{std::max(nodes, 1)} * std::max(info.node.cores, 1);
}

void OrderPolicy::add(const PartitionOrder& order) {
    count(order.site, order.group, order.cores, true, false);
    balances_of(order.group).hold_cores(cores_of(order.site, order.nodes));
    if (const auto left = core_hours_left_.find(order.site); left != core_hours_left_.end())
        left->second -= cost_of(order);
}

const SubmitBackoff* OrderPolicy::backoff_of(const std::string& site, const PartitionGroup& group) const {
    const auto found = std::ranges::find_if(
        snapshot_.backoffs, [&](const SubmitBackoff& backoff) { return backoff.applies_to(site, group); });
    return found == snapshot_.backoffs.end() ? nullptr : &*found;
}

/// When several parallel jobs have failed lately, the cause is probably common, so they back off together.
std::optional<SubmitBackoff> OrderPolicy::common_backoff(const std::string& site,
                                                         const PartitionGroup& group) const {
    SubmitBackoff common{.age = 10min};
    int jobs = 0;
    for (const SubmitBackoff& backoff : snapshot_.backoffs) {
        if (backoff.queue == 0 || backoff.age >= 10min || !waiting_queues_.contains(backoff.queue) ||
            !backoff.applies_to(site, {group.owner, group.project, group.mode, backoff.queue, false,
                                       group.scheduler_options}))
            continue;
        ++jobs;
        common.failures_in_a_row = std::max(common.failures_in_a_row, backoff.failures_in_a_row);
        common.age = std::min(common.age, backoff.age);
    }
    common.failures_in_a_row += jobs / 4;
    return jobs >= 3 ? std::optional{common} : std::nullopt;
}

bool OrderPolicy::must_back_off(const PartitionOrder& order, Placement placement) const {
    const auto holds = [&](const SubmitBackoff& backoff, const PartitionGroup& group) {
        return backoff.is_suspended || backoff.pause_left() > Duration{} ||
               value_at(by_site_and_group_, {order.site, group}).unproved > 0;
    };
    if (value_at(by_site_and_group_, {order.site, order.group}).is_in_doubt) return true;
    if (const SubmitBackoff* const own = backoff_of(order.site, order.group);
        own != nullptr && holds(*own, order.group))
        return true;
    const auto common = placement == Placement::own ? common_backoff(order.site, order.group) : std::nullopt;
    return common && holds(*common, fairness_group(order.group));
}

/// Each further partition of a group is at least twice as large as the last, so that work which trickles in
/// soon has whole nodes. The last that the limits allow is whole, since no other could be added to it.
int OrderPolicy::cores_for(const SiteInfo& site, const SiteDefinition& rules, const PartitionGroup& group,
                           const CapacityNeed& need) const {
    const int of_owner = value_at(by_site_and_owner_, {site.name, group.owner.value_or("")});
    if (value_at(by_site_, site.name) + 1 >= rules.max_partitions ||
        of_owner + 1 >= rules.max_per_user.value_or(rules.max_partitions))
        return site.node.cores;
    const ResourceSet task = footprint(need.demand.resources, site.node);
    std::int64_t cores_per_task = task.cores;
    if (const std::int64_t share = site.part_of_node(1).memory; share > 0)
        cores_per_task = std::max(cores_per_task, (task.memory + share - 1) / share);
    const std::int64_t tasks = std::min<std::int64_t>(need.tasks, site.node.cores);
    const std::int64_t doubled =
        std::int64_t{2} * value_at(by_site_and_group_, {site.name, group}).most_cores;
    return static_cast<int>(
        std::clamp<std::int64_t>(std::max(tasks * cores_per_task, doubled), 1, site.node.cores));
}

std::variant<PartitionOrder, OrderBlocker> OrderPolicy::propose(const SiteInfo& site,
                                                                const CapacityNeed& need) const {
    const Demand& demand = need.demand;
    if (!site.definition || !site.time_limit || !site.is_open() || !site.is_checked || site.is_drained ||
        obstacle(demand, offer_at(site, demand)))
        return OrderBlocker::does_not_fit;
    const SiteDefinition& rules = *site.definition;
    const Gang* const gang = value_at(gangs_, demand.queue);
    if (gang != nullptr && gang->begins_in > Duration{} && !rules.traits().takes_begin_time)
        return OrderBlocker::too_early;
    // A remote site with a problem is still polled, and is used again once it answers.
    if (site.is_remote() && site.problem && demand.placement != Placement::trial)
        return OrderBlocker::failures;
    const bool awaits_others = gang != nullptr && gang->members.size() > 1;
    PartitionOrder order{
        .site = site.name,
        .group = group_at(site, demand),
        .nodes = partition_nodes(site, demand),
        .cores = site.node.cores,
        .time = partition_time(site, demand, awaits_others ? gang->coupling.timeout : Duration{})};
    if (demand.placement != Placement::packed) order.job = need.job;
    if (demand.placement == Placement::packed && site.rules.divides_nodes)
        order.cores = cores_for(site, rules, order.group, need);

    if (must_back_off(order, demand.placement)) return OrderBlocker::failures;
    // What a partition costs is not known before the first has shown its nodes.
    if (rules.core_hours && site.is_guessed && site.node.memory == 0 && by_site_.contains(site.name))
        return OrderBlocker::budget;
    if (rules.core_hours &&
        !shorten(order, demand, value_at(core_hours_left_, site.name), site.rules.least_time))
        return OrderBlocker::budget;
    // A test must not wait behind the very partitions that it may be about.
    const int leeway = demand.placement == Placement::trial ? 1 : 0;
    if (rules.max_per_user && order.group.owner &&
        value_at(by_site_and_owner_, {site.name, *order.group.owner}) >= *rules.max_per_user + leeway)
        return OrderBlocker::user_limit;
    if (value_at(by_site_, site.name) >= rules.max_partitions + leeway) return OrderBlocker::site_limit;
    return order;
}

OrderPolicy::SortKey OrderPolicy::sort_key(const PartitionOrder& order, const SiteInfo& site,
                                           const Forecast& prediction) const {
    const int unproved = value_at(by_site_and_group_, {order.site, order.group}).unproved;
    // Each queued partition waits behind the earlier ones. Sites that differ by under a minute take turns.
    const Duration turnaround = prediction.turnaround() + prediction.wait * unproved;
    const OwnerBalances balances = balances_of(order.group);
    return {{balances.competitor->load(), balances.user->load()},
            {value_at(by_group_, order.group), value_at(turns_, fairness_group(order.group)),
             number(order.job.value_or(JobId{})),
             site.problem || backoff_of(order.site, order.group) != nullptr ? 1 : 0, turnaround / 1min,
             unproved, prediction.turnaround() / 1s, value_at(by_site_, order.site)}};
}

bool OrderPolicy::would_yield(const PartitionInfo& holder, const PartitionGroup& waiting) const {
    const OwnerBalances giving = balances_of(holder.group);
    const OwnerBalances taking = balances_of(waiting);
    const std::int64_t cores = cores_of(holder.site, holder.nodes);
    const auto loads_afterwards = [&](const OwnerBalances& balances) {
        const auto load = [&](const ShareBalance* one) {
            return one->load(std::ranges::count(giving.all, one) * -cores);
        };
        return std::pair{load(balances.competitor), load(balances.user)};
    };
    const auto order = loads_afterwards(giving) <=> loads_afterwards(taking);
    return std::is_gt(order) || (std::is_eq(order) && value_at(by_group_, holder.group) > 1);
}

}  // namespace htcgrid::controller
