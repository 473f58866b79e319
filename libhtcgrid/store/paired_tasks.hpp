// Checks that `after_each`, which pairs tasks by their index, pairs the same rows of two sweeps.
#pragma once

#include <htcgrid/job.hpp>

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// Throws if one of the job's first tasks has the values of another task of the parent than its own.
void check_same_order(db::Connection& connection, JobId parent, const JobDescription& job);

}  // namespace htcgrid::store
