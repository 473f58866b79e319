// Deleting jobs that have ended, at a user's word or when their time is up. A job vanishes in one short
// transaction. If it is large its tasks' rows follow in many more, so that nothing waits for long, and
// whoever next calls `expire_jobs` finishes what a crash has left.
#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Deletes a job that has ended, or the output and files of one task that has.
api::Affected purge(Database& database, const std::string& owner, const Target& target);

struct Expiry {
    std::optional<Duration> keep;  ///< After a job's end. Absent for ever.
    /// Told of each file on a node that no job refers to any more.
    std::function<void(const Overflow&)> on_overflow;
};

/// Deletes some of what is due, and returns how soon there will be more. It spares a job while that or one of
/// its parts has output files or long output that nobody has fetched, and a GRAM job until its termination
/// time.
[[nodiscard]] Duration expire_jobs(Database& database, const Expiry& expiry,
                                   const std::stop_token& stop = {});

}  // namespace htcgrid::store
