// What a node is to run may be known only when its turn comes, from files that only its owner can read. So
// its first attempt writes a plan, and the node waits. The plan is submitted here, as a job that is the
// node's part. When that has ended the node is told the result, and makes a second attempt, for its POST
// script and its verdict.
#pragma once

#include "libhtcgrid/store/submit.hpp"

namespace htcgrid::store {

/// Submits the oldest plan that a node has written, or ends the pause of a deferred script. Returns how soon
/// the next may be due. Any number of services may do this at once.
std::optional<Duration> tend_parts(Database& database, const Terms& terms);

}  // namespace htcgrid::store
