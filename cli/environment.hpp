#pragma once

#include <map>
#include <span>
#include <string>

namespace htcgrid::cli {

using Environment = std::map<std::string, std::string>;

[[nodiscard]] Environment current_environment();

/// What tasks inherit of the submitter's variables: all but those that describe an outer batch job or
/// task, and htcgrid's own credentials.
[[nodiscard]] Environment inheritable(Environment submitters);

/// Applies each "NAME=VALUE", or "NAME" to pass on the submitter's value.
void apply_assignments(Environment& environment, std::span<const std::string> assignments,
                       const Environment& submitters);

}  // namespace htcgrid::cli
