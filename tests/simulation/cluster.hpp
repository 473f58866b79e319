// The real planner, with a controller and a batch scheduler that only carry out its plans.
#pragma once

#include <list>

#include "controller/planner.hpp"
#include "tests/simulation/node.hpp"

namespace htcgrid::simulation {

class Cluster {
public:
    /// Defines its site. Its allocations last for `time_limit`.
    Cluster(World& world, PromiseChecker& checker, std::deque<DispatcherProcess>& dispatchers,
            Duration time_limit);

    /// Makes one pass of the controller. Errors of the database are thrown on.
    void pass();
    /// The controller forgets all that is not stored.
    void restart_controller() { surplus_since_.clear(); }

    /// The scheduler gives up on the node's allocation, and cannot tell whether its processes live on.
    void fail_node(const Node& node) { failed_.insert(node.partition()); }
    /// After a restore, the database no longer knows of some allocations.
    void note_restore() { is_restored_ = true; }

    /// Returns a living node at random, or null if there is none.
    [[nodiscard]] Node* random_node();
    [[nodiscard]] bool is_empty() const { return allocations_.empty(); }

private:
    struct Allocation {
        std::vector<Node*> nodes;
        bool is_queued = true;
        bool is_cancelled = false;
    };

    void update_partition(const PartitionInfo& partition);
    void start(PartitionId partition);
    void cancel(Allocation& allocation);

    World& world_;
    PromiseChecker& checker_;
    std::deque<DispatcherProcess>& dispatchers_;
    SiteInfo site_;
    std::map<PartitionId, Clock::time_point> surplus_since_;
    std::map<PartitionId, Allocation> allocations_;
    std::set<PartitionId> failed_;
    bool is_restored_ = false;
    std::list<Node> nodes_;
};

}  // namespace htcgrid::simulation
