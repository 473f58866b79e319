// What a user can do to a job or a task. Each is one transaction, and safe to repeat.
#pragma once

#include <string>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/model/states.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// A task in a launcher's hands changes state only once the launcher has let go of it.
api::Affected act(Database& database, const std::string& owner, const Target& target, Action action);

/// Deletes a job that has ended, or the output and files of one task that has.
api::Affected purge(Database& database, const std::string& owner, const Target& target);

}  // namespace htcgrid::store
