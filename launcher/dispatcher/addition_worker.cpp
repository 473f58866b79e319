#include "launcher/dispatcher/addition_worker.hpp"

#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/store/additions.hpp"

namespace htcgrid::dispatcher {

AdditionWorker::AdditionWorker(std::string conninfo, store::Database::Announce announce,
                               const Settings& settings, MessageSender& sender)
    : database_{std::move(conninfo), std::move(announce)},
      settings_{settings.max_losses, settings.limits.queued_tasks},
      sender_{sender} {}

void AdditionWorker::put(ConnectionId connection, LauncherId launcher, const wire::Addition& addition) {
    const std::scoped_lock lock{mutex_};
    // A launcher that has connected again sends its request again, so each has at most one waiting.
    std::erase_if(requests_, [&](const Request& earlier) { return earlier.launcher == launcher; });
    requests_.push_back({connection, launcher, addition});
    changed_.notify_one();
}

void AdditionWorker::serve(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (changed_.wait(lock, stop, [&] { return !requests_.empty(); }) && !stop.stop_requested()) {
        Request request = std::move(requests_.front());
        requests_.pop_front();
        lock.unlock();
        wire::FromDispatcher message;
        message.mutable_addition_reply()->set_answer(answer(request));
        sender_.send(request.connection, message);
        lock.lock();
    }
}

std::string AdditionWorker::answer(Request& request) {
    try {
        auto tasks = api::parse_request<NewTasks>(std::move(*request.addition.mutable_request()));
        return api::to_json(store::add_for_launcher(
            database_, request.launcher, JobId{request.addition.job()}, std::move(tasks), settings_));
    } catch (const Error& error) {
        return api::to_json(api::Failure::of(error));
    } catch (const std::exception& error) {
        log::warn("could not add to job {}: {}", request.addition.job(), error.what());
        return api::to_json(api::Failure{ErrorKind::internal, "the dispatcher has failed: see its log"});
    }
}

}  // namespace htcgrid::dispatcher
