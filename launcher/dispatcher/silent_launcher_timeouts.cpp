#include "launcher/dispatcher/silent_launcher_timeouts.hpp"

namespace htcgrid::dispatcher {

std::vector<store::LauncherSession> SilentLauncherTimeouts::overdue(
    std::span<const store::SilentLauncherRecord> launchers, Duration lease, Clock::time_point now) {
    // Another dispatcher may answer the launcher until its next tick, and the killing takes a moment.
    const Duration margin = lease / 4 + std::chrono::seconds{3};
    auto earlier = std::exchange(first_seen_, {});
    std::vector<store::LauncherSession> sessions;
    for (const store::SilentLauncherRecord& launcher : launchers) {
        const std::pair key{launcher.session.launcher, launcher.session.number};
        const Clock::time_point since = earlier.try_emplace(key, now).first->second;
        first_seen_[key] = since;
        if (launcher.offline_limit && now - since >= *launcher.offline_limit + margin)
            sessions.push_back(launcher.session);
    }
    return sessions;
}

}  // namespace htcgrid::dispatcher
