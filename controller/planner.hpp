// Decides which partitions to order from batch schedulers, and which to give up. It is a pure function.
//
// Runnable tasks are counted against the partitions that are running or queued, and more are ordered for the
// rest: first for the owner with the least load for their share, and then for the group that has the fewest.
// A queued partition is withdrawn only if
// it would not be wanted for twice the work, so a steady load does not order and cancel by turns. A partition
// with a task is never given up. When each starts is the scheduler's affair.
//
// An order goes to the site with the least predicted turnaround. Tasks that race, or whose partitions are
// overdue, also get redundant partitions at other sites. Those that start too late are withdrawn like any
// others that are not wanted.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/model/share_state.hpp"

namespace htcgrid::controller {

struct PlannerInput {
    SiteSnapshot snapshot;  ///< It includes the sites that have been removed.
    std::vector<CapacityNeed> needs;
    /// How long each partition has been in `Plan::surplus`.
    std::map<PartitionId, Duration> surplus_for;
    /// The turn of each `fairness_group`, which is greater if it has had an order more recently.
    std::map<PartitionGroup, std::int64_t> turns;
    std::vector<Gang> gangs;
    std::shared_ptr<const ShareTable> shares = std::make_shared<ShareTable>();
};

/// Maps an owner's parallel jobs of one project to one group, so that they take turns and back off together.
[[nodiscard]] PartitionGroup fairness_group(PartitionGroup group);

struct Release {
    PartitionId partition{};
    std::string note;
    bool is_fault = false;
};

struct Plan {
    std::vector<PartitionOrder> orders;
    std::vector<Release> releases;
    std::vector<PartitionId> surplus;  ///< These are queued and not wanted, but are kept for now.
};

[[nodiscard]] Plan plan_partitions(const PlannerInput& input);

}  // namespace htcgrid::controller
