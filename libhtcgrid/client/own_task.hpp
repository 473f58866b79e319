#pragma once

#include <optional>

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

/// The task that this process belongs to, if it does, by the variables that a launcher sets.
[[nodiscard]] inline std::optional<Target> own_task() {
    const auto job = to_integer<std::int64_t>(environment_variable("HTCGRID_JOB_ID").value_or(""));
    const auto index = to_integer<TaskIndex>(environment_variable("HTCGRID_TASK_INDEX").value_or(""));
    if (job.value_or(0) <= 0 || index.value_or(-1) < 0) return std::nullopt;
    return Target{JobId{job.value_or(0)}, index};
}

/// The attempt that this process belongs to, if it is one of that job.
[[nodiscard]] inline std::optional<AddingTask> own_attempt_in(JobId job) {
    const std::optional<Target> task = own_task();
    const auto attempt = to_integer<int>(environment_variable("HTCGRID_ATTEMPT").value_or(""));
    if (!task || task->job != job || !attempt) return std::nullopt;
    return AddingTask{task->index.value_or(0), *attempt};
}

}  // namespace htcgrid
