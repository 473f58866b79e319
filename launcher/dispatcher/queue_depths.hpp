// Decides how many jobs a round reads from each queue.
//
// With a few queues it reads enough from each to fill every free core. With a thousand, most of those jobs
// would be read for nothing. So the queues divide a fixed number of jobs, and one that has used up its jobs
// gets more next time.
#pragma once

#include <map>
#include <span>

#include "launcher/dispatcher/matcher.hpp"

namespace htcgrid::dispatcher {

class QueueDepths {
public:
    /// The most jobs that a round reads from one queue.
    static constexpr int most_jobs = 1024;

    void begin_round(std::span<const AvailableLauncher> launchers);
    /// `queues` is how many queues the round reads.
    [[nodiscard]] int depth_of(std::int64_t queue, std::size_t queues) const;
    /// Returns whether a queue may have more jobs that the round could have started.
    bool end_round(std::span<const store::RunnableJob> jobs, std::span<const Match> matches);

private:
    int wanted_ = 0;
    /// For each queue, how many jobs had all their available tasks matched in the last round.
    std::map<std::int64_t, int> used_up_;
};

}  // namespace htcgrid::dispatcher
