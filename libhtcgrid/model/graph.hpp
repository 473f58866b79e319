#pragma once

#include <span>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid {

/// Sorts the tasks that the edges name so that each comes after all its parents. Tasks on a cycle, and their
/// descendants, are left out.
[[nodiscard]] std::vector<TaskIndex> topological_order(std::span<const Edge> edges);

}  // namespace htcgrid
