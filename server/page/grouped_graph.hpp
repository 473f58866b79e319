// Makes a workflow of any size small enough to read, by putting similar tasks into one group.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

struct GraphGroup {
    std::string name;  ///< The name of its only task, or a pattern such as "align_*".
    TaskCounts counts{};
    /// The state that most needs attention among those of its tasks, and the first task in that state.
    TaskState state = TaskState::done;
    TaskIndex example = 0;
};

/// It has no groups if the job's tasks do not wait for each other.
struct GroupedGraph {
    std::vector<GraphGroup> groups;
    std::vector<Edge> edges;  ///< They hold positions in `groups`.
};

/// Which tasks share a group, and how the groups depend on each other. It stays the same while states change.
class GraphGrouping {
public:
    GraphGrouping() = default;
    /// Chooses the finest grouping that is easy to take in. The edges hold positions in `names`.
    GraphGrouping(std::span<const std::string> names, std::span<const Edge> edges);

    /// Each of the two has an entry for every name.
    [[nodiscard]] GroupedGraph with_states(std::span<const TaskIndex> indices,
                                           std::span<const TaskState> states) const;

private:
    std::vector<int> group_of_;
    std::vector<std::string> names_;
    std::vector<Edge> edges_;
};

}  // namespace htcgrid
