#pragma once

#include <string>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// What the gateway's settings say of a submission.
struct Terms {
    int max_losses = 0;
    std::optional<std::int64_t> max_queued_tasks;  ///< Of one owner.
};

/// Stores the whole job durably, or nothing. Refuses one that is malformed or could never run.
api::Submitted submit(Database& database, const std::string& owner, const JobDescription& job,
                      const Terms& terms);

/// A job that runs one brief task in a small partition of its own at that batch site.
[[nodiscard]] JobId submit_trial(Database& database, const std::string& owner,
                                 const api::TrialRequest& request, const Terms& terms);

// The two steps of `submit`, for a valid job that is part of a larger transaction.

struct Admitted {
    Demand demand;
    std::optional<std::int64_t> queue;  ///< Absent if it is to have one of its own.
};

/// Belongs before the transaction. Refuses a job that could never run.
[[nodiscard]] Admitted admit_job(db::Connection& connection, const std::string& owner,
                                 const JobDescription& job);
/// Nothing if its key is taken.
[[nodiscard]] std::optional<JobId> add_job(Ledger& ledger, const JobDescription& job,
                                           const Admitted& admitted, const Terms& terms);

}  // namespace htcgrid::store
