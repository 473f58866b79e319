// This file answers the messages of a launcher other than its Hello and its reports.
#include "launcher/dispatcher/dispatcher.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/store/additions.hpp"
#include "libhtcgrid/store/files.hpp"
#include "libhtcgrid/store/uploads.hpp"

namespace htcgrid::dispatcher {
namespace {

std::string answer_addition(store::Database& database, const Settings& settings, LauncherId launcher,
                            wire::Addition& addition) {
    try {
        auto tasks = api::parse_request<NewTasks>(std::move(*addition.mutable_request()));
        return api::to_json(store::add_for_launcher(database, launcher, JobId{addition.job()},
                                                    std::move(tasks),
                                                    {settings.max_losses, settings.limits.queued_tasks}));
    } catch (const Error& error) {
        return api::to_json(api::Failure::of(error));
    } catch (const std::exception& error) {
        log::warn("could not add to job {}: {}", addition.job(), error.what());
        return api::to_json(api::Failure{ErrorKind::internal, "the dispatcher has failed: see its log"});
    }
}

}  // namespace

wire::FromDispatcher answer_request(store::Database& database, const Settings& settings,
                                    LauncherRequest& request) {
    auto& [connection, launcher, message] = request;
    wire::FromDispatcher answer;
    if (message.has_addition()) {
        answer.mutable_addition_reply()->set_answer(
            answer_addition(database, settings, launcher, *message.mutable_addition()));
    } else if (message.has_piece_request()) {
        *answer.mutable_piece() =
            store::input_piece(database.connection(), launcher, message.piece_request());
    } else if (message.has_upload()) {
        *answer.mutable_upload_reply() = store::store_upload(database, launcher, message.upload());
    } else {
        *answer.mutable_cache_reply() = store::check_cache(database.connection(), message.cache_check());
    }
    return answer;
}

}  // namespace htcgrid::dispatcher
