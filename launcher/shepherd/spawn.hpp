#pragma once

#include <sys/types.h>

#include <array>

#include "launcher/shepherd/task_plan.hpp"

namespace htcgrid::node {

/// Starts the task's program in our directory, with these as descriptors 0 to 2, no blocked signals
/// and a process group of its own. Throws, with the cause and the remedy, if it cannot be run.
/// The caller must have one thread and no signal handlers.
[[nodiscard]] pid_t spawn_task(const TaskPlan& plan, const std::array<int, 3>& streams);

}  // namespace htcgrid::node
