// Summaries of a job, whose cost does not depend on its size. Another user's job is treated as if it did not
// exist.
#pragma once

#include <string>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/summary.hpp"

namespace htcgrid::store {

/// The summary covers the first 5,000 failed tasks, and the run times of 2,000 attempts sampled from all over
/// the job's indices.
[[nodiscard]] JobSummary job_summary(db::Connection& connection, const std::string& owner, JobId job);

/// For a job with more than `most_nodes` tasks, the graph has the first and the last ones, where a workflow
/// usually fans out and gathers again. It has at most five times `most_nodes` edges.
[[nodiscard]] JobGraph job_graph(db::Connection& connection, const std::string& owner, JobId job,
                                 int most_nodes);

}  // namespace htcgrid::store
