// Decides whether a site's limits allow one more partition for some tasks, and its size. It does no I/O.
#pragma once

#include <map>
#include <set>
#include <variant>

#include "controller/planner.hpp"
#include "libhtcgrid/model/forecast.hpp"

namespace htcgrid::controller {

enum class OrderBlocker {
    does_not_fit,
    too_early,  ///< The tasks have a begin time that the scheduler has no option for.
    failures,   ///< The site is in backoff, or one partition is testing whether the failures are over.
    budget,
    site_limit,
    user_limit,
};

/// Applies the limits, counting both the partitions that exist and those that the current plan has added.
class OrderPolicy {
public:
    explicit OrderPolicy(const PlannerInput& input);

    [[nodiscard]] std::variant<PartitionOrder, OrderBlocker> propose(const SiteInfo& site,
                                                                     const CapacityNeed& need) const;
    void add(const PartitionOrder& order);
    [[nodiscard]] bool is_for_a_gang(const Demand& demand) const { return gangs_.contains(demand.queue); }

    /// The order with the lowest key goes first. Keys compare the load of the owner's share, then how many
    /// partitions the group has, whose turn it is, and the site's health, predicted turnaround and backlog.
    using SortKey = std::pair<std::array<double, 2>, std::array<std::int64_t, 8>>;
    [[nodiscard]] SortKey sort_key(const PartitionOrder& order, const SiteInfo& site,
                                   const Forecast& prediction) const;
    /// Whether a place that `holder` gives up would go to `waiting`, which has none, and not back to
    /// `holder`.
    [[nodiscard]] bool would_yield(const PartitionInfo& holder, const PartitionGroup& waiting) const;

private:
    struct GroupCounts {
        int unproved = 0;
        bool is_in_doubt = false;
        int most_cores = 0;
    };

    void count(const std::string& site, const PartitionGroup& group, int cores, bool is_unproved,
               bool is_in_doubt);
    /// Returns how much of a node to order, at a site that divides its nodes.
    [[nodiscard]] int cores_for(const SiteInfo& site, const SiteDefinition& rules,
                                const PartitionGroup& group, const CapacityNeed& need) const;
    [[nodiscard]] OwnerBalances balances_of(const PartitionGroup& group) const;
    [[nodiscard]] std::int64_t cores_of(const std::string& site, int nodes) const;
    [[nodiscard]] const SubmitBackoff* backoff_of(const std::string& site, const PartitionGroup& group) const;
    [[nodiscard]] std::optional<SubmitBackoff> common_backoff(const std::string& site,
                                                              const PartitionGroup& group) const;
    [[nodiscard]] bool must_back_off(const PartitionOrder& order, Placement placement) const;

    const SiteSnapshot& snapshot_;
    const std::map<PartitionGroup, std::int64_t>& turns_;
    std::map<std::int64_t, const Gang*> gangs_;  // The keys are the queues of the gangs' members.
    std::set<std::int64_t> waiting_queues_;
    std::map<std::string, double> core_hours_left_;
    std::map<std::string, int> by_site_;
    std::map<std::pair<std::string, std::string>, int> by_site_and_owner_;
    mutable ShareState shares_;  // It makes a holder's balance when that is first asked for.
    std::map<PartitionGroup, int> by_group_;
    std::map<std::pair<std::string, PartitionGroup>, GroupCounts> by_site_and_group_;
};

}  // namespace htcgrid::controller
