// A shepherd's side of the conversation with a task's wrapper. See `Wrapper` in htcgrid/task.hpp, and
// WrapperInput in shepherd.proto.
#pragma once

#include "launcher/shepherd/task_process.hpp"
#include "libhtcgrid/base/temporary_directory.hpp"

namespace htcgrid::node {

/// Whether the task has a wrapper, and cannot do without it.
[[nodiscard]] bool needs_wrapper(const TaskSpec& task, const wire::AttemptContext& context);

/// Writes the wrapper's input into `directory`, and returns the task that runs it.
[[nodiscard]] TaskSpec prepare_wrapper(const TemporaryDirectory& directory, const TaskSpec& task,
                                       const SharedSpec& shared, const AttemptSetting& setting);

/// Replaces the result of the wrapper's process with the one that it reports for the task.
void read_wrapper_report(const TemporaryDirectory& directory, const fs::path& scratch, wire::Result& result);

}  // namespace htcgrid::node
