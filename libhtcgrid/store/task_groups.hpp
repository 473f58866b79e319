// The task groups that a job gets after its submission: for tasks that are added, and for tasks that are
// changed. The job must be locked.
#pragma once

#include "libhtcgrid/model/revision.hpp"
#include "libhtcgrid/store/admission.hpp"
#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::store {

/// Makes the tasks of a job that has no groups its group 1. The ledger must not have changed any of them yet.
void ensure_task_groups(Ledger& ledger, JobId job);

/// Returns the number of a group for each admitted one. New tasks join the job's groups where they can, so
/// that many small additions do not make many groups. `throttles` has the number of each throttle by its
/// name.
[[nodiscard]] std::vector<int> groups_for_new_tasks(Ledger& ledger, JobId job, const Admitted& admitted,
                                                    std::map<std::string, std::optional<int>> throttles);

/// Returns the number of the group that is like this one, but for the change. Throws if its tasks could never
/// run.
[[nodiscard]] int revised_group(Ledger& ledger, const TaskGroupId& group, const Revision& change);

}  // namespace htcgrid::store
