#include "server/gateway.hpp"

#include <algorithm>

#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/store/status.hpp"

namespace htcgrid::server {
namespace {

constexpr int worker_count = 6;

/// A client asks again after this, so a request whose client has gone does not stay for long.
constexpr Duration longest_wait = std::chrono::seconds{30};

/// Answers with the error if `work` throws, and says whether it did.
bool answered_with_error(const Respond& respond, const std::function<void()>& work) {
    try {
        work();
        return false;
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::internal) log::warn("a request failed: {}", error.what());
        respond(error_response(error));
    } catch (const std::exception& error) {
        log::warn("a request failed: {}", error.what());
        respond(error_response({ErrorKind::internal, printable(error.what())}));
    }
    return true;
}

bool is_met(const api::WaitRequest& request, std::span<const JobStatus> jobs) {
    if (request.until == api::Until::change) return api::version_of(jobs) != request.version;
    return has_come_to(request.until, jobs);
}

}  // namespace

Gateway::Gateway(const fs::path& socket, const std::string& conninfo, db::HintBus& hints, ApiContext context)
    : account_{account_of(::geteuid())},
      context_{std::move(context)},
      workers_{worker_count, conninfo, [&hints](const db::Hint& hint) { hints.publish(hint); }},
      http_{loop_, socket,
            [this](Request request, const Respond& respond) {
                answered_with_error(respond, [&] { handle(std::move(request), respond); });
            }},
      subscription_{hints.subscribe([this](const db::Hint& hint) {
          if (hint.all_jobs || !hint.jobs.empty()) loop_.post([this, hint] { waiters_.hear(hint); });
      })},
      thread_{[this](const std::stop_token& stop) {
          const std::stop_callback on_stop{stop, [this] { loop_.stop(); }};
          loop_.run();
      }} {}

void Gateway::handle(Request request, const Respond& respond) {
    if (request.peer != account_.uid) {
        fail(ErrorKind::forbidden,
             "this personal gateway serves only its owner, {}: set HTCGRID_HOME to your own", account_.name);
    }
    if (request.method == "POST" && request.target == "/v1/wait") {
        wait(api::parse_request<api::WaitRequest>(request.body), respond);
        return;
    }
    workers_.submit([this, request = std::move(request), respond](store::Database& database) mutable {
        answered_with_error(respond,
                            [&] { respond(route(context_, database, account_.name, std::move(request))); });
    });
}

void Gateway::wait(const api::WaitRequest& request, const Respond& respond) {
    if (std::ssize(request.jobs) > limits::jobs_per_wait) {
        fail(ErrorKind::too_large, "the limit is {} jobs to wait for at once",
             with_commas(limits::jobs_per_wait));
    }
    waiters_.add({request.jobs.begin(), request.jobs.end()},
                 Clock::now() + std::clamp(request.timeout, Duration{}, longest_wait),
                 [this, request, respond](store::Database& database, bool is_last) {
                     bool is_due = false;
                     const bool has_failed = answered_with_error(respond, [&] {
                         const api::JobList list{
                             store::job_statuses(database.connection(), account_.name, request.jobs)};
                         is_due = is_last || is_met(request, list.jobs);
                         if (is_due) respond({.body = api::to_json(list)});
                     });
                     return is_due || has_failed;
                 });
}

}  // namespace htcgrid::server
