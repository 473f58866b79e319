#pragma once

#include <map>
#include <span>
#include <vector>

#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/store/launchers.hpp"

namespace htcgrid::dispatcher {

/// Decides when the tasks of a silent launcher must be dead. It does no I/O.
///
/// The time counts from when this dispatcher first saw the silence, on its own monotonic clock. A forward
/// jump of the database's clock would start a task again while its first copy still runs.
class SilentLauncherTimeouts {
public:
    /// Takes all the launchers that are silent now, and returns those that can be written off.
    [[nodiscard]] std::vector<store::LauncherSession> overdue(
        std::span<const store::SilentLauncherRecord> launchers, Duration lease, Clock::time_point now);

private:
    /// The key is a launcher and its session number.
    std::map<std::pair<LauncherId, int>, Clock::time_point> first_seen_;
};

}  // namespace htcgrid::dispatcher
