#include "libhtcgrid/model/graph.hpp"

#include <unordered_map>

namespace htcgrid {

std::vector<TaskIndex> topological_order(std::span<const Edge> edges) {
    std::unordered_map<TaskIndex, int> parents_left;
    std::unordered_map<TaskIndex, std::vector<TaskIndex>> children;
    for (const Edge& edge : edges) {
        ++parents_left[edge.child];
        children[edge.parent].push_back(edge.child);
    }
    std::vector<TaskIndex> order;
    for (const auto& entry : children) {
        if (!parents_left.contains(entry.first)) order.push_back(entry.first);
    }
    for (std::size_t next = 0; next < order.size(); ++next) {
        for (const TaskIndex child : children[order[next]]) {
            if (--parents_left[child] == 0) order.push_back(child);
        }
    }
    return order;
}

}  // namespace htcgrid
