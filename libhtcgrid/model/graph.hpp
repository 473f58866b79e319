#pragma once

#include <span>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid {

/// The tasks that the edges name, each after all its parents. Those on a cycle, or behind one, are left out.
[[nodiscard]] std::vector<TaskIndex> topological_order(std::span<const Edge> edges);

}  // namespace htcgrid
