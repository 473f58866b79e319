// Describes a stored job again, so that a user can edit it and submit the copy.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "server/page/messages.hpp"

namespace htcgrid::store {

/// Throws if the job has too many tasks to edit, or one that a file of tasks cannot express.
[[nodiscard]] DescribedJob describe_job(db::Connection& connection, const std::string& owner, JobId job);

}  // namespace htcgrid::store
