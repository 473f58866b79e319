// The temporary directory of a task that has `private_directory`.
#pragma once

#include "launcher/shepherd/reusable_directory.hpp"
#include "launcher/shepherd/task_process.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// Makes the directory under the process's TMPDIR, and gives the process its private variables and files.
void prepare_private_directory(ReusableDirectory& directory, TaskProcess& process, const TaskSpec& spec,
                               const wire::RunTask& order);

/// Renaming the directory takes a fifth of the time of a tiny task, so a shepherd does it while it is idle.
void rename_for_next_task(ReusableDirectory& directory);

/// Makes the result an interruption if the task has asked to start again.
void note_restart_request(const fs::path& directory, wire::Result& result);

}  // namespace htcgrid::node
