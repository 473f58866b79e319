#include "libhtcgrid/store/evictions.hpp"

#include "libhtcgrid/store/interventions.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "schemas/evictions.sql.hpp"

namespace htcgrid::store {
namespace {

/// A site gives a queued partition up when it cannot list its owner's batch jobs, which may come before the
/// eviction. So those that ended within this time without having started are cancelled too.
constexpr Duration given_up_within = std::chrono::hours{1};

}  // namespace

std::vector<std::string> active_users(db::Connection& connection) {
    return connection.run(sql::list_active_users, given_up_within).first_column<std::string>();
}

std::vector<JobId> unfinished_jobs_of(db::Connection& connection, const std::string& user) {
    return connection.run(sql::list_jobs_to_evict, user).first_column<JobId>();
}

Eviction evict(Database& database, const std::string& user, const std::string& cause) {
    db::Connection& connection = database.connection();
    Eviction eviction;
    // The jobs go first, or the controller would replace the partitions. Each has a transaction of its own,
    // so that dispatchers never wait long for a lock.
    for (const JobId job : unfinished_jobs_of(connection, user))
        eviction.tasks += intervene(database, job, Action::cancel, cause);
    for (db::Row row : connection.run(sql::list_partitions_to_evict, user, given_up_within)) {
        PartitionId id{};
        EvictedPartition partition;
        bool is_live = false;
        row.read(id, partition.site, partition.tag, is_live);
        if (is_live) {
            end_partition(database, id, "it was ended " + cause);
            ++eviction.partitions;
        }
        if (!partition.tag.empty()) eviction.batch_jobs.push_back(std::move(partition));
    }
    // Partitions that could not be submitted as this user say nothing about their site.
    connection.run(sql::clear_submit_backoffs, user);
    return eviction;
}

}  // namespace htcgrid::store
