#include "launcher/dispatcher/queue_depths.hpp"

#include <algorithm>

namespace htcgrid::dispatcher {

void QueueDepths::begin_round(std::span<const AvailableLauncher> launchers) {
    // These jobs can take turns or reserve room when no core is free.
    constexpr int spare = 16;
    wanted_ = spare;
    for (const AvailableLauncher& launcher : launchers)
        wanted_ += std::max(0, launcher.offer.node.cores - launcher.used.cores);
    wanted_ = std::min(wanted_, most_jobs);
}

int QueueDepths::depth_of(std::int64_t queue, std::size_t queues) const {
    const int equal_part = std::max(1, static_cast<int>(most_jobs / std::max<std::size_t>(queues, 1)));
    const auto used_up = used_up_.find(queue);
    return std::min(wanted_, equal_part + (used_up == used_up_.end() ? 0 : 2 * used_up->second));
}

bool QueueDepths::end_round(std::span<const store::RunnableJob> jobs, std::span<const Match> matches) {
    std::vector<int> matched(jobs.size());
    for (const Match& match : matches) ++matched[match.job];
    std::map<std::int64_t, int> read;
    std::map<std::int64_t, int> used_up;
    for (std::size_t job = 0; job < jobs.size(); ++job) {
        ++read[jobs[job].queue];
        if (matched[job] > 0 && matched[job] >= jobs[job].available) ++used_up[jobs[job].queue];
    }
    const bool may_have_more = std::ranges::any_of(
        used_up, [&](const auto& entry) { return entry.second >= depth_of(entry.first, read.size()); });
    used_up_ = std::move(used_up);
    return may_have_more;
}

}  // namespace htcgrid::dispatcher
