// Deleting jobs that have ended, at a user's request or when they expire. A job vanishes in one short
// transaction. If it is large its tasks' rows follow in many more, so that nothing waits for long. After a
// crash, the next call of `expire_jobs` finishes the work.
#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// This is called with each job just before it is deleted, in the same transaction.
using BeforeRemoval = std::function<void(Ledger&, JobId)>;

/// Deletes a job that has ended, or the output and files of one task that has.
api::Affected purge(Database& database, const std::string& owner, const Target& target,
                    const BeforeRemoval& before_removal);

/// Deletes the output and the own descriptions of a range of tasks, which must all be done. Their names and
/// histories stay.
api::Affected purge_done_tasks(Database& database, const std::string& owner, JobId job,
                               const IndexRange& tasks);

/// Deletes the output and the input files of a locked job that has ended. Its record and its history stay.
void purge_files_of(Ledger& ledger, JobId job);

struct Expiry {
    /// How long a job is kept after its end. If absent, it is kept for ever.
    std::optional<Duration> keep;
    /// This is called for each file on a node that no job refers to any more.
    std::function<void(const Overflow&)> on_overflow;
    BeforeRemoval before_removal;
};

/// Deletes some of the expired jobs, and returns how soon there will be more. It spares a job while that job
/// or one of its child jobs has output files or long output that nobody has fetched. It spares a grid job
/// until its termination time.
[[nodiscard]] Duration expire_jobs(Database& database, const Expiry& expiry,
                                   const std::stop_token& stop = {});

}  // namespace htcgrid::store
