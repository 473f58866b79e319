// Decides which partitions to order from batch schedulers, and which to give up. It is a function of values.
//
// Runnable tasks are counted against the partitions that are running or queued, and more are ordered for the
// rest: first for the owner, and then the group, that has the fewest. A queued partition is withdrawn only if
// it would not be wanted for twice the work, so a steady load does not order and cancel by turns. A partition
// with a task is never given up. When each starts is the scheduler's affair.
//
// An order goes to the site with the least predicted turnaround. Tasks that race, or whose partitions are
// overdue, also get rival partitions at other sites, and those that lose are withdrawn like any that are not
// wanted.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "libhtcgrid/model/gang.hpp"

namespace htcgrid::controller {

struct Situation {
    Estate estate;  ///< With the sites that have been removed.
    std::vector<Need> needs;
    std::map<PartitionId, Duration> surplus_for;  ///< How long earlier plans have had each as `surplus`.
    std::map<Group, std::int64_t> turns;  ///< By `family_of`. Greater if it has had an order more recently.
    std::vector<Gang> gangs;
};

/// An owner's parallel jobs of one project take their turns, and their pauses, together.
[[nodiscard]] Group family_of(Group group);

struct Release {
    PartitionId partition{};
    std::string note;
    bool is_fault = false;
};

struct Plan {
    std::vector<PartitionOrder> orders;
    std::vector<Release> releases;
    std::vector<PartitionId> surplus;  ///< Queued and not wanted, but kept for now.
};

[[nodiscard]] Plan plan_partitions(const Situation& situation);

}  // namespace htcgrid::controller
