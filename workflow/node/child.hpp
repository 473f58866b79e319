#pragma once

#include <string>
#include <vector>

#include "schemas/launcher.pb.h"

namespace htcgrid::workflow {

/// Runs it to its end, and returns its exit status or minus its signal. Throws if it cannot start. Its own
/// variables come over `environment`, and a stream without a path is ours.
[[nodiscard]] int run_child(const wire::Program& program, const std::vector<std::string>& environment);

/// Ours, as NAME=VALUE.
[[nodiscard]] std::vector<std::string> own_variables();

}  // namespace htcgrid::workflow
