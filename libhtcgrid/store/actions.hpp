// What a user can do to a job or a task. Each is one transaction, and safe to repeat.
#pragma once

#include <string>

#include <htcgrid/client.hpp>

#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/states.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// A claimed task changes state only once its launcher has given it up. Only a retry takes more of `request`
/// than its range of tasks.
api::Affected act(Database& database, const std::string& owner, const Target& target, Action action,
                  const TaskUpdate& request = {});

/// Changes the tasks that are not done, and that no launcher has.
api::Affected update(Database& database, const std::string& owner, const Target& target,
                     const TaskUpdate& request);

[[nodiscard]] AuditAction audit_action_of(Action action);

/// Locks the target's job, and returns the target's state. Throws unless it is the owner's.
TaskState lock_target(Ledger& ledger, const std::string& owner, const Target& target);

// The functions below need the job to be locked by the ledger.

std::int64_t act_on(Ledger& ledger, const Target& target, Action action);
std::int64_t act_on(Ledger& ledger, JobId job, IndexRange tasks, Action action);
/// Cancels all of a job's tasks except its clean-up, which then runs even if it was held.
void cancel_except_clean_up(Ledger& ledger, JobId job);

/// The job takes no more tasks, except from its own. A job that is not open is left as it is.
void close(Database& database, const std::string& owner, JobId job);

}  // namespace htcgrid::store
