// The real planner, with a controller and a batch scheduler that only carry out its plans.
#pragma once

#include <list>

#include "controller/planner.hpp"
#include "tests/simulation/node.hpp"

namespace htcgrid::simulation {

class Cluster {
public:
    /// Defines its site. Its allocations last for `time_limit`.
    Cluster(World& world, Truth& truth, std::deque<Head>& heads, Duration time_limit);

    /// One look by the controller. It throws whatever the database does.
    void pass();
    /// The controller forgets all that is not stored.
    void restart_controller() { surplus_since_.clear(); }

    /// The scheduler gives up on the node's allocation, and cannot tell whether its processes live on.
    void fail_node(const Node& node) { failed_.insert(node.partition()); }
    /// The database no longer knows of some allocations.
    void note_restore() { is_restored_ = true; }

    /// Null if none is alive.
    [[nodiscard]] Node* some_node();
    [[nodiscard]] bool is_empty() const { return allocations_.empty(); }

private:
    struct Allocation {
        std::vector<Node*> nodes;
        bool is_queued = true;
        bool is_cancelled = false;
    };

    void tend(const PartitionInfo& partition);
    void start(PartitionId partition);
    void cancel(Allocation& allocation);

    World& world_;
    Truth& truth_;
    std::deque<Head>& heads_;
    SiteInfo site_;
    std::map<PartitionId, Clock::time_point> surplus_since_;
    std::map<PartitionId, Allocation> allocations_;
    std::set<PartitionId> failed_;
    bool is_restored_ = false;
    std::list<Node> nodes_;
};

}  // namespace htcgrid::simulation
