// The supervisor starts PostgreSQL and the server again when they die. The server does the same for the
// supervisor, and its controller for the launcher, so any one survivor of the first two restores the rest.
#pragma once

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::server {

/// Asks the server to have the launchers hand back their tasks before it exits. SIGTERM leaves them running.
inline constexpr int shutdown_signal = SIGUSR1;

/// Asks the server to read the state files that `up` has written. It wakes the supervisor too.
inline constexpr int reload_signal = SIGURG;

[[nodiscard]] std::optional<pid_t> server_pid(const Home& home);

/// Starts `htcgridd ROLE` for the home, detached, with a clean environment. `wrapper` is a command that
/// becomes the one whose words follow it.
pid_t start_role(const Home& home, const char* role, const std::vector<std::string>& wrapper = {});

/// Returns after a signal, once everything has stopped; or at once if the home already has a supervisor.
void supervise(const Home& home);

/// Stops the launchers, the server and PostgreSQL. The caller holds the supervisor's lock.
void stop_services(const Home& home);

}  // namespace htcgrid::server
