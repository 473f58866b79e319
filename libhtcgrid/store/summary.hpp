// A job at a glance, for the same work whatever its size. To a user, another's job is no job.
#pragma once

#include <string>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/summary.hpp"

namespace htcgrid::store {

/// Its failures are those of the first 5,000 failed tasks. Its run times are those of 2,000 attempts, from
/// all over its indices.
[[nodiscard]] JobSummary job_summary(db::Connection& connection, const std::string& owner, JobId job);

/// Past `most_nodes` it has the first and the last, where a workflow usually fans out and gathers again.
/// It has at most five times as many edges.
[[nodiscard]] JobGraph job_graph(db::Connection& connection, const std::string& owner, JobId job,
                                 int most_nodes);

}  // namespace htcgrid::store
