// Decides which job's tasks go to which launcher. It is a function of values.
//
// Turns: the owner who holds the fewest cores goes next. Among that owner's jobs the highest priority
// goes, then the one that holds the fewest cores, then the one that has waited longest.
// Runs: each launcher and each job in a round costs rows of its own. So a job that could fill every node
// fills one after the other, and when all jobs are such streams of brief tasks, a turn is many tasks.
// Reserving: a job that is short of its share and finds no room keeps what it lacks on one node from
// those behind it, so a stream of small tasks cannot starve a large one.
// Prefetch: only jobs whose tasks have proved brief are sent beyond a launcher's free cores.
// Going ahead: a small job does not wait behind what was prefetched for a large one.
// Retries: a task is not tried again where it has just failed, if some other launcher has not failed its job.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/store/claim.hpp"

namespace htcgrid::dispatcher {

/// Beyond this a round is ended, to bound its transaction. Another follows at once.
inline constexpr std::size_t most_matches = 8192;

struct Taker {
    Offer offer;
    Capacity used;                        ///< By its running and prefetched tasks.
    int prefetch = 0;                     ///< Cores' worth of tasks that it wants beyond its own cores.
    std::span<const AttemptKey> shunned;  ///< Tasks that have just failed there.
};

struct OwnerShare {
    int cores = 0;
    std::int64_t turn = 0;  ///< Greater if served more recently.
};

/// One task, by position in the arguments.
struct Match {
    std::size_t job = 0;
    std::size_t taker = 0;
    bool is_wary = false;  ///< It must not be one of the taker's shunned tasks.
    bool goes_ahead = false;
};

[[nodiscard]] std::vector<Match> match(std::span<const store::RunnableJob> jobs, std::vector<Taker> takers,
                                       std::map<std::string, OwnerShare> owners);

}  // namespace htcgrid::dispatcher
