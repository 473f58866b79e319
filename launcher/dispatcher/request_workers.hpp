// Answers the requests of launchers that may take long. Each worker has a thread and a database connection of
// its own, so that a large file or addition does not hold up dispatch.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "launcher/dispatcher/dispatcher.hpp"
#include "libhtcgrid/config/live_settings.hpp"

namespace htcgrid::dispatcher {

/// After half a lease a dispatcher's launchers turn to another, which needs its locks.
[[nodiscard]] inline Duration stall_limit_for(const Settings& settings) {
    return std::max<Duration>(settings.lease / 2, std::chrono::seconds{5});
}

class RequestWorkers {
public:
    RequestWorkers(int count, std::string conninfo, store::Database::Announce announce, LiveSettings settings,
                   MessageSender& sender);

    /// The answer goes to the request's connection, if that is still open.
    void put(LauncherRequest request);

private:
    void serve(const std::stop_token& stop);

    std::string conninfo_;
    store::Database::Announce announce_;
    LiveSettings settings_;
    MessageSender& sender_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<LauncherRequest> requests_;
    std::vector<std::jthread> threads_;
};

}  // namespace htcgrid::dispatcher
