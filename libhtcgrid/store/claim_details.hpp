// Reads what a launcher must be told of the tasks that it has been given.
#pragma once

#include "libhtcgrid/store/claim.hpp"

namespace htcgrid::store {

/// Has each task's `detail` and `sealed_proxy` filled in by the time of the commit, until which `tasks` must
/// stay where they are. `lifecycles` has an entry for each task. It reads nothing for a plain array.
void add_details(Ledger& ledger, std::span<ClaimedTask> tasks, std::span<const TaskLifecycle> lifecycles);

/// Has the jobs' descriptions put into `specs` by the time of the commit.
void request_job_specs(db::Connection& connection, const std::set<JobId>& jobs,
                       std::map<JobId, wire::SharedSpec>& specs);

}  // namespace htcgrid::store
