// Ending the work of a user who is no longer admitted. Each operation is safe to repeat.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/model/partition.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// The users who have something that an eviction would end.
[[nodiscard]] std::vector<std::string> active_users(db::Connection& connection);

/// A partition that its scheduler may still have as a batch job.
struct EvictedPartition {
    std::string site;
    std::string tag;
};

struct Eviction {
    std::int64_t tasks = 0;  ///< How many tasks this call cancelled.
    int partitions = 0;      ///< How many partitions this call ended.
    std::vector<EvictedPartition> batch_jobs;
};

/// Returns them in order of id.
[[nodiscard]] std::vector<JobId> unfinished_jobs_of(db::Connection& connection, const std::string& user);

/// Cancels the user's unfinished jobs, and ends their partitions and tickets. `cause` begins with "because".
[[nodiscard]] Eviction evict(Database& database, const std::string& user, const std::string& cause);

}  // namespace htcgrid::store
