#pragma once

#include <optional>

#include <htcgrid/job.hpp>

#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid {

/// The task that this process belongs to, if it does, by the variables that a launcher sets.
[[nodiscard]] inline std::optional<Target> own_task() {
    const auto job = to_integer<std::int64_t>(environment_variable("HTCGRID_JOB_ID").value_or(""));
    const auto index = to_integer<TaskIndex>(environment_variable("HTCGRID_TASK_INDEX").value_or(""));
    if (job.value_or(0) <= 0 || index.value_or(-1) < 0) return std::nullopt;
    return Target{JobId{job.value_or(0)}, index};
}

}  // namespace htcgrid
