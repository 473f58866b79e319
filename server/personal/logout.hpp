// With KillUserProcesses, systemd kills a login session's processes at logout. A gateway outlives that only
// in a scope of the user's own service manager, and only if that manager lingers.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace htcgrid::server {

struct LogoutPlan {
    std::vector<std::string>
        wrapper{};  ///< The command that starts a process outside the session, if one is needed.
    std::optional<std::string> problem{};  ///< Why the gateway cannot outlive a logout.
};

[[nodiscard]] LogoutPlan plan_for_logout();

inline constexpr const char* logout_remedy =
    "run 'loginctl enable-linger' and start it again, if this site allows that. Otherwise run your commands "
    "inside batch jobs";

}  // namespace htcgrid::server
