// Stores the tasks that running tasks add. It has a thread and a database connection of its own, so that a
// large addition does not hold up dispatch.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "launcher/dispatcher/dispatcher.hpp"
#include "libhtcgrid/store/submit.hpp"

namespace htcgrid::dispatcher {

class AdditionWorker {
public:
    AdditionWorker(std::string conninfo, store::Database::Announce announce, const Settings& settings,
                   MessageSender& sender);

    /// The answer goes to that connection, if it is still open.
    void put(ConnectionId connection, LauncherId launcher, const wire::Addition& addition);

private:
    struct Request {
        ConnectionId connection{};
        LauncherId launcher{};
        wire::Addition addition;
    };

    void serve(const std::stop_token& stop);
    [[nodiscard]] std::string answer(Request& request);

    store::Database database_;
    store::SubmitSettings settings_;
    MessageSender& sender_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<Request> requests_;
    std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace htcgrid::dispatcher
