// Adds tasks to a job that exists already: to an open job, or to the job of the task that asks.
//
// An addition happens exactly once. A request that is sent again has the same key or request id. A task that
// is run again has neither, so its additions are matched with those of its earlier attempts by their work: if
// an earlier attempt has added the same work twice, this attempt's first two such requests add nothing.
#pragma once

#include "libhtcgrid/model/partition.hpp"
#include "libhtcgrid/store/submit.hpp"

namespace htcgrid::store {

/// Stores all the tasks durably, or none.
api::AddedTasks add_to_job(Database& database, const std::string& owner, JobId job, NewTasks tasks,
                           const SubmitSettings& settings);

/// Does the same for a task that asks through its launcher, which must have the claim of `tasks.added_by`.
api::AddedTasks add_for_launcher(Database& database, LauncherId launcher, JobId job, NewTasks tasks,
                                 const SubmitSettings& settings);

}  // namespace htcgrid::store
