#pragma once

#include <atomic>
#include <map>
#include <string>
#include <thread>

#include "libhtcgrid/auth/membership.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/hint_waiter.hpp"
#include "libhtcgrid/store/evictions.hpp"

namespace htcgrid::controller {

/// In site mode, ends the jobs and the partitions of users who are banned, or have been taken out of the
/// group htcgrid-users. It has a thread of its own, since a directory service or a scheduler may take long to
/// answer.
class RevokedUserCleanup {
public:
    RevokedUserCleanup(const std::string& conninfo, db::HintBus& hints);

private:
    void run(const std::stop_token& stop);
    void check_users(const std::stop_token& stop);
    void evict(const std::string& user, const std::string& cause, const std::stop_token& stop);
    void cancel_batch_job(const std::string& user, const store::EvictedPartition& partition,
                          const std::stop_token& stop);

    store::Database database_;
    auth::UserGroup group_;
    /// The time since which each user has been found outside the group at every check.
    std::map<std::string, std::chrono::steady_clock::time_point> outsiders_;
    struct Cancellation {
        int tries_left = 8;
        std::chrono::steady_clock::duration pause = std::chrono::seconds{5};
        std::chrono::steady_clock::time_point next_try;
    };
    /// The keys are the user, and then the partition's tag.
    std::map<std::string, std::map<std::string, Cancellation>> cancellations_;
    log::RateLimitedWarning warn_;
    std::atomic<bool> is_idle_ = false;  ///< Whether no user has a job or a partition.
    db::HintWaiter hint_waiter_;
    std::jthread thread_;
};

}  // namespace htcgrid::controller
