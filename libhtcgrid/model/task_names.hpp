// Turns the names in the `after` of a job's tasks into edges.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid {

/// The tasks that a job had before these were added, by name.
using EarlierTasks = std::map<std::string, TaskIndex, std::less<>>;

struct NamedEdges {
    std::vector<Edge> within;        ///< Both ends are numbers of the new tasks, from 1.
    std::vector<Edge> from_earlier;  ///< The parent is the index of an earlier task.
};

/// Throws if two tasks have the same name, or if a task comes after a name that no task has.
[[nodiscard]] NamedEdges named_edges(const JobDescription& job, const EarlierTasks& earlier);

/// Every name that the tasks have or come after.
[[nodiscard]] std::set<std::string_view> names_in(const JobDescription& job);

/// Takes every name that the tasks come after, and that none of them has, for that of an earlier task.
[[nodiscard]] EarlierTasks assumed_earlier_tasks(const JobDescription& job);

/// How messages refer to the task at this position of `tasks`, as in: task 3 ("align").
[[nodiscard]] std::string describe_task(const JobDescription& job, std::size_t position);

}  // namespace htcgrid
