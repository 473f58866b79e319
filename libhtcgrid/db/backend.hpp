// The PostgreSQL process that serves a connection, as a second connection sees it. Probing it distinguishes a
// connection that has gone silent from a statement that is slow or waits for a lock.
#pragma once

#include <optional>
#include <string>

#include <htcgrid/status.hpp>

namespace htcgrid::db {

struct Backend {
    int pid = 0;
    std::string started;  ///< The start time distinguishes it from a later process with the same pid.
};

enum class BackendState {
    working,            ///< It runs a statement, or waits for a lock or for the disk.
    waiting_on_client,  ///< It waits for us to send or to receive.
    gone,
    server_silent,  ///< The second connection got no answer either.
    unknown,        ///< The second connection was refused, as at the server's limit on connections.
};

/// Looks up the backend's state over a new connection.
[[nodiscard]] BackendState probe_backend(const std::string& conninfo, const Backend& backend);

/// Tries to end the backend over a new connection, which frees its locks and its connection slot.
void terminate_backend(const std::string& conninfo, const Backend& backend);

/// Decides from successive probes whether to go on waiting for a connection that has sent nothing.
class SilenceMonitor {
public:
    /// How long to wait for the connection before the next probe.
    [[nodiscard]] Duration pause() const { return pause_; }
    /// The sum of the pauses so far.
    [[nodiscard]] Duration silence() const { return silence_; }

    /// Takes the result of the probe that followed a pause. Returns the reason to give up, if there is one.
    [[nodiscard]] std::optional<std::string> evaluate(BackendState state);

private:
    static constexpr Duration shortest_pause = std::chrono::seconds{3};

    Duration pause_ = shortest_pause;
    Duration silence_{};
    Duration unknown_for_{};
    bool was_waiting_on_client_ = false;
};

}  // namespace htcgrid::db
