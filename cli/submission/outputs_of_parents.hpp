// Keeps new tasks from reading an old file in place of an output that has yet to come back. A task may open
// any file, so an old file at an output's path is refused whether or not a command names it.
#pragma once

#include "cli/submission/submission.hpp"
#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {

/// Throws if a job that the submission waits for has an unfetched output, which the submission names or at
/// whose path there is an old file. A held job is left alone, since its user can fetch before releasing it.
void check_outputs_of_parents(api::Gateway& gateway, const Submission& submission);

/// Does the same for tasks that are to be added to the job, if some of them come after its earlier tasks.
void check_outputs_of_earlier_tasks(api::Gateway& gateway, const Submission& submission, JobId job);

/// Throws if a task of the submission's list waits for another's output, at whose path there is an old file.
void check_outputs_within(api::Gateway& gateway, const Submission& submission);

}  // namespace htcgrid::cli
