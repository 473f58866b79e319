// What a workflow's task is to run may be known only when its turn comes, from files that only its owner can
// read. So its first attempt writes the spec of a child job, and the node waits. The child job is submitted
// here. When it has ended, the node gets its result and makes a second attempt, which runs the POST script
// and decides the node's outcome.
#pragma once

#include "libhtcgrid/store/submit.hpp"

namespace htcgrid::store {

/// Submits the oldest child job that is due, or ends the pause of a deferred script. Returns how soon the
/// next may be due. Any number of services may do this at once.
std::optional<Duration> submit_due_child_job(Database& database, const SubmitSettings& settings);

}  // namespace htcgrid::store
