#include "tests/simulation/cluster.hpp"

#include <algorithm>

#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/sites.hpp"

namespace htcgrid::simulation {
namespace {

using namespace std::chrono_literals;

constexpr const char* secret = "secret";

}  // namespace

Cluster::Cluster(World& world, PromiseChecker& checker, std::deque<DispatcherProcess>& dispatchers,
                 Duration time_limit)
    : world_{world}, checker_{checker}, dispatchers_{dispatchers} {
    const SiteDefinition definition{.name = "cluster",
                                    .scheduler = Scheduler::slurm,
                                    .nodes = 1 + world.random_below(2),
                                    .time = time_limit,
                                    .max_partitions = 1 + world.random_below(2),
                                    .idle = 2s,
                                    .fill = 0s};
    site_ = {.name = definition.name,
             .node = {1 + world.random_below(3), 1000},
             .time_limit = time_limit,
             .definition = definition};
    store::define_site(world.database(), definition);
    store::note_site_capacity(world.database(), site_, {});
}

void Cluster::pass() {
    db::Connection& connection = world_.database().connection();
    controller::PlannerInput input;
    connection.read_consistently([&] {
        input = {.snapshot = store::read_site_snapshot(connection), .needs = store::read_needs(connection)};
        if (!input.needs.empty()) store::estimate_busy_time(connection, input.snapshot.partitions);
    });
    for (const auto& [partition, since] : surplus_since_)
        input.surplus_for[partition] = std::chrono::floor<Duration>(world_.now() - since);
    const controller::Plan plan = plan_partitions(input);
    std::erase_if(surplus_since_,
                  [&](const auto& entry) { return std::ranges::count(plan.surplus, entry.first) == 0; });
    for (const PartitionId partition : plan.surplus) surplus_since_.try_emplace(partition, world_.now());
    for (const auto& [partition, note, is_fault] : plan.releases) {
        world_.trace("partition {} is released: {}", number(partition), note);
        store::drain_partition(connection, partition, note, is_fault ? store::Fault::yes : store::Fault::no);
    }
    for (const PartitionOrder& order : plan.orders) store::order_partition(connection, order);
    for (const PartitionInfo& partition :
         plan.orders.empty() ? input.snapshot.partitions : store::live_partitions(connection))
        update_partition(partition);
    if (is_restored_) {
        const std::vector<PartitionInfo> known = store::live_partitions(connection);
        std::erase_if(allocations_, [&](const auto& entry) {
            return std::ranges::count(known, entry.first, &PartitionInfo::id) == 0;
        });
    }
    if (std::cmp_greater(allocations_.size(), site_.definition.value_or(SiteDefinition{}).max_partitions))
        throw BrokenPromise{"the site has more partitions than it allows"};
}

void Cluster::update_partition(const PartitionInfo& partition) {
    db::Connection& connection = world_.database().connection();
    if (!partition.since_submission && store::begin_submission(connection, partition.id, secret, "/")) {
        store::note_partition_handle(connection, partition.id, "job");
        allocations_.try_emplace(partition.id);
        world_.after(world_.random_up_to(1s), [this, id = partition.id] { start(id); });
    }
    const auto found = allocations_.find(partition.id);
    const bool is_draining = partition.state == PartitionState::draining;
    const bool has_failed = failed_.contains(partition.id);
    if (found != allocations_.end()) {
        Allocation& allocation = found->second;
        if (is_draining && partition.tasks == 0) cancel(allocation);
        if (!has_failed && (allocation.is_queued || std::ranges::any_of(allocation.nodes, &Node::is_alive)))
            return;
        for (const Node* const node : allocation.nodes) {
            if (has_failed) checker_.note_fault(node->host());
        }
        allocations_.erase(found);
    }
    world_.trace("partition {} has ended", number(partition.id));
    store::end_partition(world_.database(), partition.id, "its job has ended",
                         !is_draining && partition.is_unproved() ? store::Fault::yes : store::Fault::no,
                         has_failed ? store::Processes::unknown : store::Processes::dead);
}

void Cluster::start(PartitionId partition) {
    const auto found = allocations_.find(partition);
    if (found == allocations_.end() || !std::exchange(found->second.is_queued, false)) return;
    const Duration limit = site_.time_limit.value_or(Duration{});
    for (int left = site_.definition.value_or(SiteDefinition{}).nodes; left > 0; --left) {
        Ticket ticket{.partition = partition, .secret = secret};
        for (std::size_t i = 0, first = world_.random_below(2); i < dispatchers_.size(); ++i)
            ticket.dispatchers.push_back(
                {"head", static_cast<std::uint16_t>((first + i) % dispatchers_.size())});
        Node& node = nodes_.emplace_back(
            world_, checker_, dispatchers_, std::move(ticket),
            node::LauncherOptions{.host = fmt::format("node-{}", nodes_.size()),
                                  .resources = {.slots = site_.node.cores, .memory = site_.node.memory},
                                  .idle_timeout = 15min,
                                  .deadline = world_.now() + limit - hand_back_time(limit),
                                  .token_prefix = fmt::format("node-{} ", nodes_.size())});
        found->second.nodes.push_back(&node);
        world_.trace("{} is up in partition {}", node.host(), number(partition));
        world_.after(limit - hand_back_time(limit), [this, &node] { checker_.note_fault(node.host()); });
        world_.after(limit, [&node] { node.kill(); });
    }
}

void Cluster::cancel(Allocation& allocation) {
    if (std::exchange(allocation.is_cancelled, true)) return;
    allocation.is_queued = false;
    for (Node* const node : allocation.nodes) {
        node->terminate();
        world_.after(10s, [node] { node->kill(); });
    }
}

Node* Cluster::random_node() {
    std::vector<Node*> living;
    for (Node& node : nodes_) {
        if (node.is_alive()) living.push_back(&node);
    }
    return living.empty() ? nullptr : living[world_.random_below(living.size())];
}

}  // namespace htcgrid::simulation
