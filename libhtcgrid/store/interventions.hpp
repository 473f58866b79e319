// Actions on a job by somebody other than its owner. The owner is told of them in a notice.
#pragma once

#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Cancels, holds or releases a whole job, whoever owns it, and returns how many tasks that affects. `cause`
/// follows the action in the notice, as "by an administrator" does in "held by an administrator".
/// Releasing an administrator's hold leaves the tasks held that the owner had held before it.
std::int64_t intervene(Database& database, JobId job, Action action, const std::string& cause);

/// Whether this very job is held, and not only a workflow above it.
[[nodiscard]] bool is_held_by_administrator(db::Connection& connection, JobId job);
[[nodiscard]] std::optional<Intervention> find_intervention(db::Connection& connection, JobId job);

/// Call this before an owner's release or retry of a locked job. It throws if an administrator holds the job,
/// or if its inputs have not come.
void check_not_held(db::Connection& connection, JobId job);
/// Drops the job's notice, which is out of date once its owner has released or retried a task.
void forget_intervention(db::Connection& connection, JobId job);

}  // namespace htcgrid::store
