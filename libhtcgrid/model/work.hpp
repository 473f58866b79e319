// Describes what a job or a task runs, for people to read.
#pragma once

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/revision.hpp"

namespace htcgrid {

[[nodiscard]] Work work_of_job(const SharedSpec& shared, const Revision& revision = {});
[[nodiscard]] Work work_of_task(const SharedSpec& shared, const TaskSpec& own, const TaskValues& values,
                                const Revision& revision = {});

/// Returns the command as it could be typed into a shell.
[[nodiscard]] std::string format_command(const Work& work);

}  // namespace htcgrid
