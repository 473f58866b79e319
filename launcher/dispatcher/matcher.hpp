// The matcher decides which job's tasks go to which launcher. It is a pure function.
//
// Turns: the owner with the least load for their weight goes next (model/share_state.hpp). Among that owner's
// jobs the highest priority wins, then the job that holds the fewest cores, then the one that has waited
// longest. Packing: each launcher and each job in a round costs database rows. So a job that could fill every
// node fills them one by one, and when all jobs are such streams of brief tasks, a turn is many tasks.
// Reserving: a job that holds no tasks and finds no room reserves the missing resource on one node against
// the jobs behind it, so a stream of small tasks cannot starve a large one. It reserves nothing if a job of
// the same owner and of higher priority lacks a resource that it uses.
// A pool, and a share's limit on cores or GPUs, are reserved in the same way.
// Prefetch: only jobs whose tasks have proved brief, and need no pool, are sent beyond a launcher's free
// cores. Expediting: a small job does not wait behind the tasks that were prefetched for a large one.
// Retries: a task is not tried again where it has just failed, if some other launcher has not failed its job.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/model/share_state.hpp"
#include "libhtcgrid/store/claim.hpp"

namespace htcgrid::dispatcher {

/// A round ends at this many matches, to bound its transaction, unless it has recorded more results than
/// that. Another round follows at once.
inline constexpr std::size_t max_matches = 8192;

struct AvailableLauncher {
    Offer offer;
    ResourceSet used;                            ///< What its running and prefetched tasks occupy.
    int prefetch = 0;                            ///< How many cores of tasks it wants beyond its own cores.
    std::span<const store::FailedTask> avoided;  ///< Tasks that have just failed there.
    DeviceUse devices{};
    std::vector<std::string> refused_owners{};  ///< Their tasks have been failing there.
};

/// The assignment of one task. `job` and `launcher` are positions in the arguments of `match`.
struct Match {
    std::size_t job = 0;
    std::size_t launcher = 0;
    bool avoids_failed_tasks =
        false;  ///< Whether the task must not be one that has just failed on the launcher.
    bool is_expedited = false;
};

[[nodiscard]] std::vector<Match> match(std::span<const store::RunnableJob> jobs,
                                       std::vector<AvailableLauncher> launchers, ShareState shares = {},
                                       PoolState pools = {}, std::size_t most = max_matches);

}  // namespace htcgrid::dispatcher
