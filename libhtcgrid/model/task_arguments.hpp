// Turns a job's `command` or `shell` into the arguments that its tasks are started with.
#pragma once

#include <string>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid {

/// The launcher replaces each {} in the result. None of them is inside code unless its value is a number:
/// the script of a shell gets the value as an argument. Throws if a line would land in any other code.
[[nodiscard]] std::vector<std::string> task_arguments(const JobDescription& job);

}  // namespace htcgrid
