// A revision is what has been changed in some tasks since their submission: by `update`, by `retry`, or
// because they ran out of memory or time. It goes over both the job's description and the task's own.
#pragma once

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid {

struct Revision {
    TaskSpec changes = TaskSpec();  ///< Its command is compiled, and has the job's placeholders.
    // These two are the members of TaskArguments that go with the command.
    std::vector<std::size_t> fixed_arguments{};
    std::string shell{};
};

[[nodiscard]] bool changes_command(const TaskSpec& changes);
/// Whether the changes go beyond when and how often a task runs.
[[nodiscard]] bool changes_process(TaskSpec changes);

/// Throws unless these changes can be made to tasks that have that SharedSpec.
[[nodiscard]] Revision make_revision(TaskSpec changes, const SharedSpec& shared);
[[nodiscard]] Revision merge(Revision earlier, const Revision& later);

/// Returns the task's own description with the revision's changes in it.
[[nodiscard]] TaskSpec revised(TaskSpec own, const Revision& revision, const SharedSpec& shared,
                               const TaskValues& values);

/// What a task should ask for next, after an attempt has ended for that reason. It is empty unless the task
/// may have more of what it lacked.
[[nodiscard]] TaskResources larger_request(const TaskSpec& task, Reason reason);

}  // namespace htcgrid
