// Whether a site's limits allow one more partition for some tasks, and what size it is to be. No I/O.
#pragma once

#include <map>
#include <set>
#include <variant>

#include "controller/planner.hpp"
#include "libhtcgrid/model/forecast.hpp"

namespace htcgrid::controller {

enum class Hindrance {
    misfit,
    too_early,  ///< For a begin time that its scheduler cannot be told.
    failures,   ///< It is pausing after them, or one partition is out to see whether they are over.
    budget,
    site_limit,
    user_limit,
};

/// The partitions that exist, and those that one plan has added.
class OrderBook {
public:
    explicit OrderBook(const Situation& situation);

    [[nodiscard]] std::variant<PartitionOrder, Hindrance> draft(const SiteInfo& site, const Need& need) const;
    void add(const PartitionOrder& order);
    [[nodiscard]] bool is_for_a_gang(const Demand& demand) const { return gangs_.contains(demand.queue); }

    /// The lowest goes first: by what its owner and its group have, by turn, and by the site's health,
    /// predicted turnaround and backlog.
    using Rank = std::array<std::int64_t, 9>;
    [[nodiscard]] Rank rank(const PartitionOrder& order, const SiteInfo& site,
                            const Forecast& prediction) const;
    /// Whether a place that the one gives up would go to the other, which has none, rather than back to it.
    [[nodiscard]] bool would_yield(const Group& holder, const Group& needy) const;

private:
    struct Tally {
        int unproved = 0;
        bool is_in_doubt = false;
    };

    void count(const std::string& site, const Group& group, bool is_unproved, bool is_in_doubt);
    [[nodiscard]] const Setback* setback_of(const std::string& site, const Group& group) const;
    [[nodiscard]] std::optional<Setback> common_setback(const std::string& site, const Group& group) const;
    [[nodiscard]] bool must_pause(const PartitionOrder& order, Placement placement) const;

    const Estate& estate_;
    const std::map<Group, std::int64_t>& turns_;
    std::map<std::int64_t, const Gang*> gangs_;  // By their members' queues.
    std::set<std::int64_t> waiting_queues_;
    std::map<std::string, double> core_hours_left_;
    std::map<std::string, int> by_site_;
    std::map<std::pair<std::string, std::string>, int> by_site_and_owner_;
    std::map<std::string, int> by_owner_;
    std::map<Group, int> by_group_;
    std::map<std::pair<std::string, Group>, Tally> by_site_and_group_;
};

}  // namespace htcgrid::controller
