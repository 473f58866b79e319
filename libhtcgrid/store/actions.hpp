// What a user can do to a job or a task. Each is one transaction, and safe to repeat.
#pragma once

#include <string>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/model/states.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// A task in a launcher's hands changes state only once the launcher has let go of it.
api::Affected act(Database& database, const std::string& owner, const Target& target, Action action);

/// Locks the target's job, and returns the target's state. Throws unless it is the owner's.
TaskState lock_target(Ledger& ledger, const std::string& owner, const Target& target);

// For a job that the ledger has locked.

std::int64_t act_on(Ledger& ledger, const Target& target, Action action);
/// Cancels all of it but its clean-up, which then runs even if it was held.
void abandon(Ledger& ledger, JobId job);

}  // namespace htcgrid::store
