#pragma once

#include <set>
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

/// Within a task, returns the names of the variables that the task itself has set or changed. These are a
/// part of the work that it adds, while those that its node gave it may differ in each attempt.
[[nodiscard]] std::set<std::string> changed_within_task();

}  // namespace htcgrid::cli
