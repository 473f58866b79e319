#pragma once

#include <string>
#include <vector>

#include "schemas/launcher.pb.h"

namespace htcgrid::workflow {

/// Runs the program to its end, and returns its exit status or minus its signal. Throws if it cannot start.
/// Its own variables override `environment`, and it inherits any stream that has no path.
[[nodiscard]] int run_child(const wire::Program& program, const std::vector<std::string>& environment);

/// Returns this process's environment, as NAME=VALUE entries.
[[nodiscard]] std::vector<std::string> own_environment();

}  // namespace htcgrid::workflow
