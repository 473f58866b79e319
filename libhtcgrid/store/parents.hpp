// The edges from other jobs into a new one.
#pragma once

#include "libhtcgrid/store/add_tasks.hpp"

namespace htcgrid::store {

/// Locks the job's parents, and stores the edges into the whole job. It puts what they allow into `place`,
/// with the edges into single tasks.
void add_parents(Ledger& ledger, const JobDescription& job, TaskPlacement& place);

}  // namespace htcgrid::store
