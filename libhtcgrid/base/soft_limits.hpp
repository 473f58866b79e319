// The soft limits (ulimits) that a task takes over from its submitter.
#pragma once

#include <optional>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid {

/// The number that setrlimit(2) takes, such as RLIMIT_STACK.
[[nodiscard]] int rlimit_number(LimitedResource resource);
[[nodiscard]] std::optional<LimitedResource> resource_of_rlimit(int number);

/// This process's soft limits, one for each resource.
[[nodiscard]] std::vector<SoftLimit> current_soft_limits();

}  // namespace htcgrid
