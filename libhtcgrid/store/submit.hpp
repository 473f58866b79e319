#pragma once

#include <string>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Stores the whole job durably, or nothing. Refuses one that is malformed or could never run.
api::Submitted submit(Database& database, const std::string& owner, const JobDescription& job,
                      int max_losses);

// The two steps of that, for a valid job that is part of a larger transaction.

/// Returns the job's queue, and belongs before the transaction. Refuses a job that could never run.
[[nodiscard]] std::int64_t admit_job(db::Connection& connection, const std::string& owner,
                                     const JobDescription& job);
/// Nothing if its key is taken.
[[nodiscard]] std::optional<JobId> add_job(Ledger& ledger, const std::string& owner,
                                           const JobDescription& job, std::int64_t queue, int max_losses);

}  // namespace htcgrid::store
