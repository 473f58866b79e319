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

/// The queues that had runnable work when they were last read.
struct KnownQueues {
    std::map<std::int64_t, Demand> demands;
    /// The queues whose only runnable work was in the transaction that read them, and not yet in the tables.
    std::set<std::int64_t> without_stored_jobs;
    JobId last_waiting{};  ///< Jobs up to this one wait after a restore (see installation.hpp).

    /// Whether the tables have no runnable work, as in a chain whose every task is claimed as it gets ready.
    [[nodiscard]] bool are_empty() const {
        return !demands.empty() && without_stored_jobs.size() == demands.size();
    }
};

/// A job, or one task group of a job, that has tasks to hand out.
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
    int group_number = 0;
    std::int64_t queue = 0;

    [[nodiscard]] TaskGroupId task_group() const { return {id, group_number}; }
};

/// Reads the columns of a queue from `cpus` to `pools`, and returns the latter.
[[nodiscard]] Amounts read_request(db::Row& row, Resources& needs);
[[nodiscard]] RunnableQueue read_queue(db::Row& row);

/// Returns how many jobs to read from a queue, when so many queues are read.
using QueueDepth = std::function<int(std::int64_t queue, std::size_t queues)>;

/// Applies the ledger's consequences. Then returns, for each wanted queue, at least the `depth_of` jobs that
/// are next by priority and turn. It takes no further locks.
///
/// The queues in `known` are not read again if they are many and the ledger has no new work, or if they are
/// empty. The caller clears them when anything else may have made work runnable.
[[nodiscard]] std::vector<RunnableJob> runnable_jobs(Ledger& ledger,
                                                     const std::function<bool(const Demand&)>& is_wanted,
                                                     const QueueDepth& depth_of, KnownQueues& known);

/// Clears the queues if the ledger's transaction leaves work in the tables that they do not show.
void forget_outdated_queues(Ledger& ledger, KnownQueues& known);

/// A task that has just failed on some launcher.
struct FailedTask {
    TaskGroupId group;
    TaskIndex index = 0;
};

/// The matcher's decision to give a launcher one task of a task group.
struct Grant {
    LauncherSession session;
    TaskGroupId task_group;
    std::int64_t queue = 0;
    std::span<const FailedTask> excluded;  ///< The launcher must not be given any of these tasks.
    bool is_expedited = false;
    bool uses_pools = false;
};

struct ClaimedTask {
    LauncherId launcher{};
    AttemptKey attempt;
    wire::TaskDetail detail;
    std::string sealed_proxy;
    TaskGroupId task_group;
    bool is_expedited = false;
    bool has_retries_left = false;
};

struct Claims {
    std::vector<ClaimedTask> tasks;  ///< The tasks are in the order of their grants.
    std::set<LauncherId> closed;     ///< These launchers take no more tasks.
    std::set<JobId> contended;       ///< Another transaction had these jobs locked.
    bool has_unmet_grants = false;   ///< Some grant got no task, so another round may find more.
};

/// Claims a task for each grant where possible, and never waits for a lock. `locked` has the launchers that
/// this transaction has already locked. The result must be moved, not copied: the commit fills in its
/// details.
[[nodiscard]] Claims claim_tasks(Ledger& ledger, std::span<const Grant> grants, const LockedSessions& locked);

}  // namespace htcgrid::store
