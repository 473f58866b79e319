#include "workflow/workflow_graph.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/site.hpp"
#include "libhtcgrid/model/units.hpp"

namespace htcgrid::workflow {
namespace {

/// Each task group costs the dispatcher a little in every round.
constexpr std::size_t max_task_groups = 100;

enum class Grouping { needs_and_priority, needs, rough_needs };

using GroupKey = std::tuple<std::string, int, std::int64_t, int, std::int64_t, int, bool>;
using NodeGroups = std::vector<std::vector<int>>;

/// A category with a throttle is one task group, whatever its nodes need.
GroupKey key_of(const GraphNode& node, const WorkflowGraph& graph, Grouping grouping) {
    if (graph.max_running.contains(node.category)) return {node.category, 0, 0, 0, 0, 0, false};
    const auto size = [&](std::int64_t amount) -> std::int64_t {
        return grouping == Grouping::rough_needs
                   ? static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(amount)))
                   : amount;
    };
    const wire::ResourceRequest& resources = node.resources;
    return {"",
            resources.cpus(),
            size(resources.memory()),
            resources.gpus(),
            size(resources.time_limit_ms()),
            grouping == Grouping::needs_and_priority ? node.priority : 0,
            node.has_remote_job};
}

NodeGroups group_by(const WorkflowGraph& graph, Grouping grouping) {
    NodeGroups groups;
    std::map<GroupKey, std::size_t> positions;
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
        const auto [entry, is_new] =
            positions.try_emplace(key_of(graph.nodes[node], graph, grouping), groups.size());
        if (is_new) groups.emplace_back();
        groups[entry->second].push_back(node);
    }
    return groups;
}

NodeGroups choose_groups(const WorkflowGraph& graph) {
    const std::size_t most = max_task_groups + graph.max_running.size();
    NodeGroups groups = group_by(graph, Grouping::needs);
    if (groups.size() == 1) return groups;
    if (groups.size() > most) return group_by(graph, Grouping::rough_needs);
    NodeGroups finer = group_by(graph, Grouping::needs_and_priority);
    return finer.size() <= most ? finer : groups;
}

void widen(wire::ResourceRequest& resources, const wire::ResourceRequest& other) {
    resources.set_cpus(std::max(resources.cpus(), other.cpus()));
    resources.set_memory(std::max(resources.memory(), other.memory()));
    resources.set_gpus(std::max(resources.gpus(), other.gpus()));
    const bool has_limit = resources.time_limit_ms() > 0 && other.time_limit_ms() > 0;
    resources.set_time_limit_ms(has_limit ? std::max(resources.time_limit_ms(), other.time_limit_ms()) : 0);
}

}  // namespace

wire::Plan compile_graph(WorkflowGraph graph) {
    wire::Plan spec;
    std::vector<TaskIndex> indices(graph.nodes.size());
    for (std::vector<int>& members : choose_groups(graph)) {
        std::ranges::stable_sort(members, std::greater{},
                                 [&](int node) { return graph.nodes[node].priority; });
        const GraphNode& first = graph.nodes[members.front()];
        wire::Plan::TaskGroup& group = *spec.add_task_groups();
        group.set_tasks(static_cast<int>(members.size()));
        group.set_priority(first.priority);
        *group.mutable_resources() = first.resources;
        if (const auto limit = graph.max_running.find(first.category); limit != graph.max_running.end())
            group.set_max_running(limit->second);
        if (std::ranges::all_of(members, [&](int node) { return graph.nodes[node].has_remote_job; }))
            group.set_site(local_site);
        for (const int member : members) {
            GraphNode& node = graph.nodes[member];
            widen(*group.mutable_resources(), node.resources);
            wire::Plan::Task& task = *spec.add_tasks();
            task.set_name(std::move(node.name));
            task.set_version(std::move(node.version));
            *task.mutable_step() = std::move(node.step);
            indices[member] = spec.tasks_size();
        }
    }
    for (const auto& [parent, child] : graph.edges) {
        spec.add_parents(indices[parent]);
        spec.add_children(indices[child]);
    }
    if (graph.final_node) spec.set_final_index(indices[*graph.final_node]);
    return spec;
}

std::string encode(const wire::Plan& spec) {
    if (const auto size = static_cast<std::int64_t>(spec.ByteSizeLong());
        size > limits::workflow_spec_bytes) {
        fail(ErrorKind::too_large,
             "the workflow's description takes {}, and the limit is {}: split it into sub-DAGs",
             format_size(size), format_size(limits::workflow_spec_bytes));
    }
    return spec.SerializeAsString();
}

wire::ResourceRequest request_of(const Resources& needs) {
    wire::ResourceRequest resources;
    resources.set_cpus(needs.cpus);
    resources.set_memory(needs.memory);
    resources.set_gpus(needs.gpus);
    resources.set_time_limit_ms(in_milliseconds(needs.time));
    return resources;
}

}  // namespace htcgrid::workflow
