#include "controller/planner.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/core.h>

#include "controller/order_policy.hpp"
#include "controller/redundant_orders.hpp"

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;

/// Tasks of unknown run time get this many partitions, and one more, on their number alone.
constexpr int probe_partitions = 3;
constexpr std::size_t max_orders_per_plan = 100;
/// A surplus partition is kept this long while its group has busy ones, since more work may be about to come.
constexpr Duration surplus_grace = 10s;
/// The limit from a batch job's start to its first launcher. The launcher itself gives up sooner, but a
/// set-up script may hang.
constexpr Duration first_launcher_timeout = 30min;
constexpr Duration trial_gathering_time = 20s;

/// A need, with the number of its tasks that no partition has been counted on for yet.
struct NeedBalance {
    const CapacityNeed* need = nullptr;
    TaskTimeEstimate task_time;
    std::int64_t left = 0;
    int suppliers = 0;
    std::optional<std::int64_t> slots_wanted = need->tasks_at_once;

    void charge(Supply& supply, int strictness) {
        if (!supply.accepts(need->demand)) return;
        const bool is_by_number = need->demand.placement != Placement::packed ||
                                  (!task_time.is_known && suppliers < probe_partitions);
        const Duration fill = supply.fill.value_or(default_fill(task_time.time)) / strictness;
        const auto [tasks, slots] = supply.assign_tasks(need->demand, left, task_time.time,
                                                        is_by_number ? Duration{} : fill, slots_wanted);
        left -= tasks;
        if (slots_wanted) *slots_wanted -= slots;
        // More partitions would stand idle, since a share's limit lets no more of the tasks run at once.
        if (slots_wanted == 0) left = 0;
        ++suppliers;
    }
};

/// The longest tasks come first, since they have the least choice.
std::vector<NeedBalance> count_against_supplies(std::span<const CapacityNeed> needs,
                                                std::span<Supply> supplies, int strictness) {
    std::vector<NeedBalance> balances;
    balances.reserve(needs.size());
    for (const CapacityNeed& need : needs)
        balances.push_back({&need, estimate_task_time(need, supplies), need.tasks});
    std::ranges::stable_sort(balances, std::greater{},
                             [](const NeedBalance& balance) { return balance.task_time.time; });
    for (NeedBalance& balance : balances) {
        for (Supply& supply : supplies) balance.charge(supply, strictness);
    }
    return balances;
}

class Planner {
public:
    explicit Planner(const PlannerInput& input) : input_{input}, policy_{input} {}

    Plan run() && {
        for (const PartitionInfo& partition : input_.snapshot.partitions) review_partition(partition);
        std::ranges::stable_partition(supplies_,
                                      [](const Supply& supply) { return supply.partition->joined > 0; });
        withdraw_surplus();
        expected_supplies_ = supplies_;
        std::vector<NeedBalance> balances = count_against_supplies(input_.needs, supplies_, 1);
        std::erase_if(balances, [](const NeedBalance& balance) { return balance.left == 0; });
        while (plan_.orders.size() < max_orders_per_plan && order_one(balances, input_.snapshot.sites)) {
        }
        order_at_other_sites();
        for (const NeedBalance& balance : balances) {
            if (balance.suppliers == 0) make_room_for(*balance.need);
        }
        return std::move(plan_);
    }

private:
    [[nodiscard]] const SiteInfo& site_named(const std::string& name) const {
        return *std::ranges::find(input_.snapshot.sites, name, &SiteInfo::name);
    }

    void release(const PartitionInfo& partition, std::string note, bool is_fault = false) {
        plan_.releases.push_back({partition.id, std::move(note), is_fault});
        making_room_.insert(partition.site);
    }

    void review_partition(const PartitionInfo& partition) {
        const SiteInfo& site = site_named(partition.site);
        if (partition.state == PartitionState::draining) {
            if (partition.tasks == 0) making_room_.insert(site.name);
            return;
        }
        const Supply supply = supply_of(partition, site);
        const std::size_t releases = plan_.releases.size();
        if (site.definition) release_if_useless(supply, site, *site.definition);
        if (plan_.releases.size() == releases && (site.definition || partition.launchers > 0))
            supplies_.push_back(supply);
    }

    void release_if_useless(const Supply& supply, const SiteInfo& site, const SiteDefinition& rules) {
        const PartitionInfo& partition = *supply.partition;
        if (site.is_removed) return release(partition, "its site was removed");
        if (site.is_drained && partition.tasks == 0) return release(partition, "its site was drained");
        if (partition.tasks == 0 && partition.launchers > 0 &&
            partition.drained_by_scheduler == partition.launchers)
            return release(partition, "the scheduler had drained its nodes");
        if (partition.joined == 0) {
            if (partition.run_time > std::max(first_launcher_timeout, 2 * rules.patience))
                release(partition, "it started, and no launcher connected", true);
        } else if (partition.launchers == 0 && partition.silent_launchers == 0) {
            release(partition,
                    partition.time_left < 2 * end_margin ? "its time was up" : "its launchers left",
                    partition.is_unproved());
        } else if (partition.tasks == 0) {
            release_if_idle(supply, site, rules);
        }
    }

    void release_if_idle(const Supply& supply, const SiteInfo& site, const SiteDefinition& rules) {
        const PartitionInfo& partition = *supply.partition;
        const Demand* left_out = nullptr;
        for (const CapacityNeed& need : input_.needs) {
            const auto found = obstacle(need.demand, supply.offer);
            // A partition whose nodes are all in quarantine stays too, or the scheduler would hand them out
            // again.
            if (!found) return;
            if (found > Obstacle::site && !obstacle(need.demand, offer_at(site, need.demand)))
                left_out = &need.demand;
        }
        const bool is_gathering = partition.joined < partition.nodes &&
                                  partition.placement != Placement::own &&
                                  partition.idle_time < trial_gathering_time;
        if (left_out != nullptr && !is_gathering) return replace(supply, *left_out);
        if (partition.placement == Placement::packed && partition.idle_time >= rules.idle)
            return release(partition, "it was idle");
        if (partition.placement == Placement::packed || is_gathering) return;
        if (partition.placement == Placement::trial && partition.joined < partition.nodes)
            return release(
                partition,
                fmt::format("only {} of {} nodes started a launcher", partition.joined, partition.nodes),
                true);
        release(partition, "its job was done");
    }

    /// Releases a partition that cannot run the task. It counts as a fault if it could not have done so even
    /// when new, since the next partition may not either.
    void replace(const Supply& supply, const Demand& demand) {
        const PartitionInfo& partition = *supply.partition;
        const SiteInfo& site = site_named(partition.site);
        Offer at_first = supply.offer;
        if (at_first.longest_task) *at_first.longest_task += partition.idle_time;
        const bool was_cut_short = obstacle(demand, at_first) == Obstacle::time &&
                                   partition.time_limit < site.time_limit &&
                                   partition.placement == Placement::packed;
        const auto fit_error = find_fit_error(demand, {&at_first, 1});
        const bool was_ordered_smaller = site.rules.divides_nodes && partition.cores < site.node.cores;
        if (fit_error && !partition.has_had_tasks && !was_cut_short && !was_ordered_smaller)
            return release(partition,
                           "it could not run a task that should fit its site: " + fit_error->text().message(),
                           true);
        release(partition, partition.time_left < 2 * end_margin
                               ? "its time was up"
                               : "it could not run the tasks that were waiting");
    }

    /// Returns the partitions that would be wanted if nothing were queued at the other sites.
    [[nodiscard]] std::set<PartitionId> wanted_as_redundant() const {
        std::set<std::string> sites;
        for (const Supply& supply : supplies_) {
            if (supply.partition->joined == 0) sites.insert(supply.partition->site);
        }
        std::set<PartitionId> wanted;
        if (sites.size() < 2) return wanted;
        for (const std::string& site : sites) {
            std::vector<Supply> seen = supplies_counted_at(site, supplies_);
            count_against_supplies(input_.needs, seen, 2);
            for (const Supply& supply : seen) {
                if (supply.unclaimed < 1) wanted.insert(supply.partition->id);
            }
        }
        return wanted;
    }

    void withdraw_surplus() {
        std::vector<Supply> for_twice_the_work = supplies_;
        count_against_supplies(input_.needs, for_twice_the_work, 2);
        const std::set<PartitionId> redundant = wanted_as_redundant();
        std::set<PartitionGroup> busy;
        for (const PartitionInfo& partition : input_.snapshot.partitions) {
            if (partition.tasks > 0) busy.insert(partition.group);
        }
        for (const Supply& supply : for_twice_the_work) {
            const PartitionInfo& partition = *supply.partition;
            if (partition.joined > 0 || supply.unclaimed < 1 || redundant.contains(partition.id)) continue;
            const auto since = input_.surplus_for.find(partition.id);
            if (busy.contains(partition.group) &&
                (since == input_.surplus_for.end() || since->second < surplus_grace)) {
                plan_.surplus.push_back(partition.id);
                continue;
            }
            release(partition, "it was no longer needed");
            std::erase_if(supplies_, [&](const Supply& kept) { return kept.partition == &partition; });
        }
    }

    /// Forecasts are cached, because they are needed often and each one reads the site's whole history.
    const Forecast& forecast_at(const SiteInfo& site, const CapacityNeed& need) {
        const auto [entry, is_new] = forecasts_.try_emplace({&site, &need});
        if (is_new) entry->second = forecast(site, need.demand, need.run_times);
        return entry->second;
    }

    std::optional<PartitionOrder> at_best_site(const CapacityNeed& need, std::span<const SiteInfo> sites) {
        std::optional<PartitionOrder> best;
        OrderPolicy::SortKey best_key{};
        for (const SiteInfo& site : sites) {
            const auto proposal = policy_.propose(site, need);
            const auto* const order = std::get_if<PartitionOrder>(&proposal);
            if (order == nullptr) continue;
            const OrderPolicy::SortKey key = policy_.sort_key(*order, site, forecast_at(site, need));
            if (best && key >= best_key) continue;
            best = *order;
            best_key = key;
        }
        return best;
    }

    bool order_one(std::vector<NeedBalance>& balances, std::span<const SiteInfo> sites) {
        std::optional<PartitionOrder> best;
        OrderPolicy::SortKey best_key{};
        NeedBalance* first = nullptr;
        for (NeedBalance& balance : balances) {
            const auto order = balance.left > 0 ? at_best_site(*balance.need, sites) : std::nullopt;
            if (!order) continue;
            // Predictions choose a site, and not whose turn it is.
            const OrderPolicy::SortKey key = policy_.sort_key(*order, site_named(order->site), {});
            if (best && key >= best_key) continue;
            best = order;
            best_key = key;
            first = &balance;
        }
        if (!best) return false;
        policy_.add(*best);
        Supply supply = supply_of(*best, site_named(best->site));
        expected_supplies_.push_back(supply);
        first->charge(supply, 1);
        for (NeedBalance& balance : balances) {
            if (&balance != first) balance.charge(supply, 1);
        }
        plan_.orders.push_back(std::move(*best));
        return true;
    }

    void order_at_other_sites() {
        const std::vector<SiteInfo>& sites = input_.snapshot.sites;
        if (!has_several_batch_sites(sites)) return;
        std::map<const SiteInfo*, std::set<const CapacityNeed*>> needs_by_site;
        for (const CapacityNeed& need : input_.needs) {
            // A gang member must have a single allocation, whose address its peers can be given.
            if (policy_.is_for_a_gang(need.demand)) continue;
            std::vector<const SiteInfo*> candidates;
            for (const SiteInfo& site : sites) {
                if (std::holds_alternative<PartitionOrder>(policy_.propose(site, need)))
                    candidates.push_back(&site);
            }
            if (candidates.empty()) continue;
            for (const SiteInfo* const site : redundant_sites(need, candidates, sites, expected_supplies_))
                needs_by_site[site].insert(&need);
        }
        for (const auto& site_needs : needs_by_site) {
            std::vector<Supply> seen = supplies_counted_at(site_needs.first->name, expected_supplies_);
            std::vector<NeedBalance> balances = count_against_supplies(input_.needs, seen, 1);
            std::erase_if(balances, [&](const NeedBalance& balance) {
                return balance.left == 0 || !site_needs.second.contains(balance.need);
            });
            while (plan_.orders.size() < max_orders_per_plan && order_one(balances, {site_needs.first, 1})) {
            }
        }
    }

    /// Tasks that have no partition at all are not to wait for another group's idle or spare one.
    void make_room_for(const CapacityNeed& need) {
        for (const SiteInfo& site : input_.snapshot.sites) {
            const auto proposal = policy_.propose(site, need);
            const auto* const blocker = std::get_if<OrderBlocker>(&proposal);
            if (blocker == nullptr || *blocker < OrderBlocker::site_limit || making_room_.contains(site.name))
                continue;
            const auto is_dispensable = [&](const Supply& supply) {
                const PartitionInfo& partition = *supply.partition;
                if (partition.site != site.name || partition.tasks > 0) return false;
                if (*blocker == OrderBlocker::user_limit && partition.group.owner != need.demand.owner)
                    return false;
                // The scheduler may hand the same nodes out again, so they are kept for the idle time first.
                if (partition.has_only_drained_nodes() && site.definition)
                    return partition.idle_time >= site.definition->idle;
                if (supply.unclaimed == 1) return obstacle(need.demand, supply.offer).has_value();
                return partition.joined == 0 && policy_.would_yield(partition, group_at(site, need.demand));
            };
            const auto found = std::ranges::find_if(std::views::reverse(supplies_), is_dispensable);
            if (found != supplies_.rend())
                return release(*found->partition,
                               "it was released to make room for a partition for other tasks");
        }
    }

    const PlannerInput& input_;
    OrderPolicy policy_;
    std::vector<Supply> supplies_;
    // The supplies and the new orders, with no tasks counted against them.
    std::vector<Supply> expected_supplies_;
    std::map<std::pair<const SiteInfo*, const CapacityNeed*>, Forecast> forecasts_;
    std::set<std::string> making_room_;  // Sites where a partition is about to end.
    Plan plan_;
};

}  // namespace

PartitionGroup fairness_group(PartitionGroup group) {
    if (group.queue != 0) group.queue = -1;
    return group;
}

Plan plan_partitions(const PlannerInput& input) {
    return Planner{input}.run();
}

}  // namespace htcgrid::controller
