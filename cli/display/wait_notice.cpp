#include "cli/display/wait_notice.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/base/fail.hpp"

namespace htcgrid::cli {
namespace {

/// Other jobs' partitions may have failed too, and this job's explanation then does not quote them.
bool quotes_failed_partition(api::Gateway& gateway, const std::string& explanation) {
    constexpr int ended_partitions = 20;
    return std::ranges::any_of(gateway.partitions(ended_partitions), [&](const PartitionInfo& partition) {
        return partition.has_failed && !partition.note.empty() &&
               explanation.find(partition.note) != std::string::npos;
    });
}

}  // namespace

std::optional<std::string> WaitNotice::take(api::Gateway& gateway, JobId job) {
    const auto now = Clock::now();
    if (now < next_look_) return std::nullopt;
    // A job may wait for days, so the gateway is asked ever less often.
    next_look_ = now + std::min<Clock::duration>(now - began_, std::chrono::minutes{5});
    const bool is_first_look = !std::exchange(has_looked_, true);
    std::optional<std::string> explanation;
    bool has_failed = false;
    // The command must wait on if the gateway is restarting, or if a task's credential may not ask this.
    static_cast<void>(error_from(
        [&] { has_failed = quotes_failed_partition(gateway, explanation.emplace(gateway.why({job}))); }));
    if (has_failed) dismiss();
    return has_failed || (is_on_terminal_ && is_first_look) ? explanation : std::nullopt;
}

}  // namespace htcgrid::cli
