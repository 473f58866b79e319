#include "libhtcgrid/model/graph.hpp"

#include <algorithm>
#include <unordered_map>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/dag/dag.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::size_t max_direct_edges = 10'000;

std::pair<TaskIndex, TaskIndex> ends_of(const DagEdge& dag_edge) {
    return {dag_edge.edge.parent, dag_edge.edge.child};
}

/// `is_stuck` marks the nodes on a cycle or behind one. Each has a parent that is stuck too.
[[noreturn]] void refuse_cycle(const Dag& dag, const std::vector<bool>& is_stuck) {
    std::unordered_map<TaskIndex, const DagEdge*> edge_to_parent;
    for (const DagEdge& dag_edge : dag.edges) {
        if (is_stuck[dag_edge.edge.parent]) edge_to_parent[dag_edge.edge.child] = &dag_edge;
    }
    auto start = static_cast<TaskIndex>(std::ranges::find(is_stuck, true) - is_stuck.begin());
    for (std::size_t steps = 0; steps < edge_to_parent.size(); ++steps)
        start = edge_to_parent.at(start)->edge.parent;
    std::vector<const DagEdge*> cycle{edge_to_parent.at(start)};
    while (cycle.back()->edge.parent != start) cycle.push_back(edge_to_parent.at(cycle.back()->edge.parent));
    std::ranges::reverse(cycle);
    // The message starts at the edge that was written last, which is the likeliest mistake.
    std::ranges::rotate(cycle, std::ranges::max_element(
                                   cycle, {}, [](const DagEdge* dag_edge) { return *dag_edge->location; }));
    constexpr std::size_t max_named = 10;
    std::string path = printable(dag.nodes[cycle.front()->edge.parent].node.name());
    for (std::size_t i = 0; i < cycle.size(); ++i) {
        if (i == max_named && i + 1 < cycle.size()) path += " -> ...";
        if (i < max_named || i + 1 == cycle.size())
            path += " -> " + printable(dag.nodes[cycle[i]->edge.child].node.name());
    }
    refuse_at(*cycle.front()->location, "this closes a cycle, whose nodes could never start: {}", path);
}

std::string dot_name(const DagNode& node) {
    return fmt::format("\"{}\"",
                       replace_all(replace_all(printable(node.node.name()), "\\", "\\\\"), "\"", "\\\""));
}

}  // namespace

void connect(Dag& dag, std::vector<int> parents, std::vector<int> children, const SourceLocation& location) {
    for (std::vector<int>* const nodes : {&parents, &children}) {
        std::ranges::sort(*nodes);
        nodes->erase(std::ranges::unique(*nodes).begin(), nodes->end());
    }
    if (parents.size() > 1 && children.size() > 1 && parents.size() * children.size() > max_direct_edges) {
        const auto join = static_cast<int>(dag.nodes.size());
        dag.nodes.push_back({.location = location, .role = DagNode::Role::join});
        dag.nodes.back().node.set_name(fmt::format("+join{}", join + 1));
        connect(dag, std::move(parents), {join}, location);
        return connect(dag, {join}, std::move(children), location);
    }
    const SourceLocation& kept = dag.edge_locations.emplace_back(location);
    for (const int parent : parents) {
        for (const int child : children) dag.edges.push_back({{parent, child}, &kept});
    }
    if (std::ssize(dag.edges) > limits::edges)
        fail(ErrorKind::too_large, "the limit is {} edges in one workflow", with_commas(limits::edges),
             Remedy{"split it into sub-DAGs"});
}

void check_graph(Dag& dag) {
    std::ranges::stable_sort(dag.edges, {}, ends_of);
    dag.edges.erase(std::ranges::unique(dag.edges, {}, ends_of).begin(), dag.edges.end());
    std::vector<Edge> edges;
    std::vector<bool> is_stuck(dag.nodes.size());
    for (const DagEdge& dag_edge : dag.edges) is_stuck[edges.emplace_back(dag_edge.edge).child] = true;
    for (const TaskIndex node : topological_order(edges)) is_stuck[node] = false;
    if (std::ranges::count(is_stuck, true) > 0) refuse_cycle(dag, is_stuck);
}

void mark_done(Dag& dag, const std::set<std::string>& names) {
    for (int position = 0; position < std::ssize(dag.nodes); ++position) {
        DagNode& node = dag.nodes[position];
        if (node.role == DagNode::Role::normal && position != dag.final_node &&
            names.contains(node.node.name()))
            node.role = DagNode::Role::done;
    }
}

DagSize size_of(const Dag& dag) {
    DagSize size{std::ssize(dag.nodes)};
    std::map<TaskIndex, std::pair<std::int64_t, std::int64_t>> joins;
    const auto is_join = [&](TaskIndex node) { return dag.nodes[node].role == DagNode::Role::join; };
    for (const auto& [edge, location] : dag.edges) {
        if (is_join(edge.child)) ++joins[edge.child].first;
        if (is_join(edge.parent)) ++joins[edge.parent].second;
        if (!is_join(edge.child) && !is_join(edge.parent)) ++size.edges;
    }
    for (const auto& [join, sides] : joins) size.edges += sides.first * sides.second;
    size.nodes -= std::ssize(joins);
    return size;
}

std::string to_dot(const Dag& dag) {
    std::string text = "digraph {\n";
    for (const DagNode& node : dag.nodes) {
        const char* shape = node.node.has_dag_file() ? " [shape=box]" : "";
        if (node.role == DagNode::Role::join) shape = " [shape=point]";
        text += fmt::format("  {}{};\n", dot_name(node), shape);
    }
    for (const auto& [edge, location] : dag.edges)
        text +=
            fmt::format("  {} -> {};\n", dot_name(dag.nodes[edge.parent]), dot_name(dag.nodes[edge.child]));
    return text + "}\n";
}

}  // namespace htcgrid::workflow
