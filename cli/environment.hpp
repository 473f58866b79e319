#pragma once

#include <span>
#include <string>

#include "libhtcgrid/system/host.hpp"

namespace htcgrid::cli {

/// What tasks inherit of the submitter's variables: all but those that describe an outer batch job or
/// task, and htcgrid's own credentials.
[[nodiscard]] Environment inheritable(Environment submitters);

/// Applies each "NAME=VALUE", or "NAME" to pass on the submitter's value.
void apply_assignments(Environment& environment, std::span<const std::string> assignments,
                       const Environment& submitters);

}  // namespace htcgrid::cli
