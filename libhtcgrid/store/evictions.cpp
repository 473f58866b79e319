#include "libhtcgrid/store/evictions.hpp"

#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "schemas/evictions.sql.hpp"

namespace htcgrid::store {
namespace {

/// A site gives a queued partition up when it cannot list its owner's batch jobs, which may come before the
/// eviction. So those that ended within this time without having started are cancelled too.
constexpr Duration given_up_within = std::chrono::hours{1};

/// Each job has a transaction of its own, so that dispatchers never wait long for a lock.
std::int64_t cancel_all_jobs(Database& database, const std::string& user) {
    constexpr int jobs_per_page = 1000;
    std::int64_t total = 0;
    for (JobId last{};;) {
        const auto jobs = database.connection()
                              .run(sql::list_jobs_to_evict, user, last, jobs_per_page)
                              .first_column<JobId>();
        if (jobs.empty()) return total;
        for (const JobId job : jobs) {
            std::int64_t tasks = 0;
            database.change([&](Ledger& ledger) {
                ledger.lock({job});
                if (ledger.find(job) == nullptr) return;
                ledger.connection().send(sql::mark_evicted, job);
                tasks = act_on(ledger, {job}, Action::cancel);
            });
            total += tasks;
        }
        last = jobs.back();
    }
}

}  // namespace

std::vector<std::string> active_users(db::Connection& connection) {
    return connection.run(sql::list_active_users, given_up_within).first_column<std::string>();
}

Eviction evict(Database& database, const std::string& user) {
    db::Connection& connection = database.connection();
    // The jobs go first, or the controller would replace the partitions.
    Eviction eviction{.tasks = cancel_all_jobs(database, user)};
    for (db::Row row : connection.run(sql::list_partitions_to_evict, user, given_up_within)) {
        PartitionId id{};
        EvictedPartition partition;
        bool is_live = false;
        row.read(id, partition.site, partition.tag, is_live);
        if (is_live) {
            end_partition(database, id, "its owner is not in the group htcgrid-users");
            ++eviction.partitions;
        }
        if (!partition.tag.empty()) eviction.batch_jobs.push_back(std::move(partition));
    }
    // Partitions that could not be submitted as this user say nothing about their site.
    connection.run(sql::clear_submit_backoffs, user);
    return eviction;
}

}  // namespace htcgrid::store
