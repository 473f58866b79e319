#pragma once

#include <span>
#include <string>

#include "libhtcgrid/base/host.hpp"

namespace htcgrid::cli {

/// Returns the submitter's variables that tasks inherit: all but those that describe an outer batch job or
/// task, and htcgrid's own credentials.
[[nodiscard]] Environment inheritable(Environment submitter_variables);

/// Applies each "NAME=VALUE", or "NAME" to pass on the submitter's value.
void apply_assignments(Environment& environment, std::span<const std::string> assignments,
                       const Environment& submitter_variables);

}  // namespace htcgrid::cli
