// Finding runnable work, and handing it to launchers.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/store/launchers.hpp"
#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::store {

struct RunnableQueue {
    std::int64_t id = 0;
    Demand demand;
};

/// Or one lane of it.
struct RunnableJob {
    JobId id{};
    Demand demand;
    int priority = 0;
    std::int64_t turn = 0;
    int claimed = 0;
    int available = 0;  ///< How many more tasks may be claimed.
    std::optional<Duration> mean_run;
    bool nears_failure_limit = false;
    bool has_retries = false;
    IndexRange indices = every_index;
    std::int64_t queue = 0;

    [[nodiscard]] Lane lane() const { return {id, indices.first, indices.last}; }
};

[[nodiscard]] RunnableQueue read_queue(db::Row& row);

/// Settles the ledger's consequences. Then, of each queue that is wanted, gives at least the `per_queue` jobs
/// that are next by priority and turn. It locks nothing more.
[[nodiscard]] std::vector<RunnableJob> runnable_jobs(Ledger& ledger,
                                                     const std::function<bool(const Demand&)>& is_wanted,
                                                     int per_queue);

/// One task of a lane, for a launcher.
struct Grant {
    Session session;
    Lane lane;
    std::int64_t queue = 0;
    std::span<const AttemptKey> shunned;  ///< Not one of these tasks.
    bool goes_ahead = false;
};

struct ClaimedTask {
    LauncherId launcher{};
    AttemptKey attempt;
    std::string detail;  ///< A wire::TaskDetail.
    std::string sealed_proxy;
    Lane lane;
    bool goes_ahead = false;
    bool has_retries_left = false;
};

struct Claims {
    std::vector<ClaimedTask> tasks;  ///< In the order of their grants.
    std::set<LauncherId> closed;     ///< These take no more tasks.
    std::set<JobId> contended;       ///< Another transaction had these locked.
    bool is_short = false;           ///< Some grant was not met, so another round may find more.
};

/// Never waits for a lock. `locked` are launchers that this transaction has locked already.
[[nodiscard]] Claims claim_tasks(Ledger& ledger, std::span<const Grant> grants, const LockedSessions& locked);

/// Each job's wire::Command.
[[nodiscard]] std::map<JobId, std::string> read_commands(db::Connection& connection,
                                                         const std::set<JobId>& jobs);

}  // namespace htcgrid::store
