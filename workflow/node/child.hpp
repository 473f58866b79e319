#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/task.hpp>

#include "libhtcgrid/base/files.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// Runs the program to its end, and returns its exit status or minus its signal. Throws if it cannot start.
/// Its own variables override `environment`, and it inherits any stream that has no path.
[[nodiscard]] int run_child(const wire::Program& program, const std::vector<std::string>& environment);

struct TimeLimit {
    Duration limit{};  ///< It is zero for none.
    Duration grace{};  ///< The time between SIGTERM and SIGKILL.
};

/// Like `run_child`, but once the time is up it ends the program with all its processes, and returns nothing.
[[nodiscard]] std::optional<int> run_child_within(const TimeLimit& time, const wire::Program& program,
                                                  const std::vector<std::string>& environment);

/// Runs the job's program in its container. The node keeps its images in `cache`.
[[nodiscard]] std::optional<int> run_child_in_container(const TimeLimit& time, const wire::Proc& proc,
                                                        wire::Program program,
                                                        const std::vector<std::string>& environment,
                                                        const fs::path& cache);

}  // namespace htcgrid::workflow
