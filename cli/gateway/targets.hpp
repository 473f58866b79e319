// Finds the job or task that a user has named.
#pragma once

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {

/// Turns what the user typed, such as last or 7.NODE, into a job id and perhaps a task index.
[[nodiscard]] Target resolve_target(api::Gateway& gateway, std::string_view text);
/// Throws if there is no such task.
[[nodiscard]] TaskStatus task_status(api::Gateway& gateway, JobId job, TaskIndex index);

}  // namespace htcgrid::cli
