// Today's descriptions for those of schema 9 and 10. It does no I/O.
#pragma once

#include "libhtcgrid/model/task_spec.hpp"
#include "schemas/schema9.pb.h"

namespace htcgrid::upgrade {

/// `job` has the values that were in the job's row, and not in its command.
[[nodiscard]] SharedSpec converted_job(const schema9::Command& command, JobDescription job);

[[nodiscard]] bool is_only_a_line(const schema9::TaskDetail& detail);
[[nodiscard]] TaskSpec converted_task(const schema9::TaskDetail& detail);
/// Sets the options that went without saying for the nodes of a workflow.
void use_workflow_conventions(SharedSpec& shared);

[[nodiscard]] JobDescription converted_child_job(const schema9::Plan& plan);

}  // namespace htcgrid::upgrade
