// What a node is to run may be known only when its turn comes, from files that only its owner can read. So
// its first attempt writes a plan, and the node waits. The plan is submitted here, as a job that is the
// node's part. When that has ended the node is told the result, and makes a second attempt, for its POST
// script and its verdict.
#pragma once

#include "libhtcgrid/store/submit.hpp"

namespace htcgrid::store {

/// Submits the plans that nodes have written. Any number of services may do so at once.
void submit_due_parts(Database& database, const Terms& terms);

}  // namespace htcgrid::store
