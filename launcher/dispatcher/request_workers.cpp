#include "launcher/dispatcher/request_workers.hpp"

namespace htcgrid::dispatcher {

RequestWorkers::RequestWorkers(int count, std::string conninfo, store::Database::Announce announce,
                               LiveSettings settings, MessageSender& sender)
    : conninfo_{std::move(conninfo)},
      announce_{std::move(announce)},
      settings_{std::move(settings)},
      sender_{sender} {
    while (std::ssize(threads_) < count)
        threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
}

void RequestWorkers::put(LauncherRequest request) {
    const std::scoped_lock lock{mutex_};
    // A launcher that has connected again sends its request again, so each has at most one of a kind waiting.
    std::erase_if(requests_, [&](const LauncherRequest& earlier) {
        return earlier.launcher == request.launcher &&
               earlier.message.body_case() == request.message.body_case();
    });
    requests_.push_back(std::move(request));
    changed_.notify_one();
}

void RequestWorkers::serve(const std::stop_token& stop) {
    store::Database database{conninfo_, announce_, stall_limit_for(*settings_.get())};
    log::RateLimitedWarning complain;
    std::unique_lock lock{mutex_};
    while (changed_.wait(lock, stop, [&] { return !requests_.empty(); }) && !stop.stop_requested()) {
        LauncherRequest request = std::move(requests_.front());
        requests_.pop_front();
        lock.unlock();
        try {
            const wire::FromDispatcher answer = answer_request(database, *settings_.get(), request);
            if (const std::string& failure = answer.upload_reply().failure(); !failure.empty())
                complain("output cannot be stored, and is waiting on its nodes: " + failure);
            sender_.send(request.connection, answer);
        } catch (const std::exception& error) {
            complain(fmt::format("a launcher will have to ask again: {}", error.what()));
            sender_.close(request.connection);
        }
        lock.lock();
    }
}

}  // namespace htcgrid::dispatcher
