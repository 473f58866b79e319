#include "gram_adapter/condor/broker.hpp"

#include "gram_adapter/condor/classad.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::condor {
namespace {

using namespace std::chrono_literals;

constexpr int threads_per_queue = 3;
/// HTCondor gives a request 300 seconds, and one try at an unavailable gateway can take 60.
constexpr auto outage_timeout = 220s;
/// HTCondor asks about its jobs one by one, in bursts. Queries within this window are sent together.
constexpr auto batch_window = 20ms;

Words result_line(const std::string& request, const std::optional<Error>& failure, const Words& more = {}) {
    Words words{request, failure ? "1" : "0", failure ? "htcgrid: " + printable(failure->what()) : ""};
    words.insert(words.end(), more.begin(), more.end());
    return words;
}

Error foreign_id_error(const std::string& id) {
    return {ErrorKind::invalid, quote(id) + " is no id of htcgrid's"};
}

}  // namespace

class Broker::GatewaySession {
public:
    using Operation = std::function<void(GatewayRequests&)>;

    std::optional<Error> attempt(const Operation& operation) {
        try {
            if (!requests_) requests_.emplace(read_gahp_settings());
            operation(*requests_);
            return std::nullopt;
        } catch (const Error& error) {
            requests_.reset();
            return error;
        } catch (const std::exception& error) {
            return Error{ErrorKind::invalid, error.what()};
        }
    }

    std::optional<Error> attempt_with_retries(Clock::time_point requested_at, const Operation& operation) {
        for (;; std::this_thread::sleep_for(500ms)) {
            auto failure = attempt(operation);
            if (!failure || failure->kind() != ErrorKind::unavailable ||
                Clock::now() > requested_at + outage_timeout)
                return failure;
        }
    }

private:
    std::optional<GatewayRequests> requests_;
};

template <class Item>
void Broker::BlockingQueue<Item>::push(Item item) {
    const std::scoped_lock lock{mutex_};
    items_.push_back(std::move(item));
    has_items_.notify_one();
}

template <class Item>
std::vector<Item> Broker::BlockingQueue<Item>::take(const std::stop_token& stop, std::size_t max_items,
                                                    std::chrono::milliseconds window) {
    std::unique_lock lock{mutex_};
    std::vector<Item> taken;
    if (!has_items_.wait(lock, stop, [&] { return !items_.empty(); })) return taken;
    has_items_.wait_for(lock, stop, window, [&] { return items_.size() >= max_items; });
    for (; !items_.empty() && taken.size() < max_items; items_.pop_front())
        taken.push_back(std::move(items_.front()));
    return taken;
}

Broker::Broker(ResultHandler on_result) : on_result_{std::move(on_result)} {
    for (int i = 0; i < 2 * threads_per_queue; ++i) {
        threads_.emplace_back(
            [&queue = i < threads_per_queue ? submit_queue_ : result_queue_](const std::stop_token& stop) {
                for (GatewaySession session; !stop.stop_requested();) {
                    for (const Work& work : queue.take(stop, 1)) work(session);
                }
            });
    }
    threads_.emplace_back([this](const std::stop_token& stop) {
        for (GatewaySession session; !stop.stop_requested();)
            answer_all(session, status_queue_.take(stop, limits::jobs_per_wait, batch_window));
    });
    threads_.emplace_back([](const std::stop_token& stop) {
        // A failure is ignored, because the next GAHP process tries again.
        GatewaySession{}.attempt(
            [&](GatewayRequests& requests) { requests.expire([&] { return stop.stop_requested(); }); });
    });
}

void Broker::ping(const std::string& request) {
    result_queue_.push([this, request](GatewaySession& session) {
        on_result_(result_line(request, session.attempt(&GatewayRequests::ping)));
    });
}

void Broker::submit(const std::string& request, const std::string& ad) {
    submit_queue_.push([this, request, ad, requested_at = Clock::now(),
                        fallback_name = random_token()](GatewaySession& session) {
        std::string id;
        const auto failure = session.attempt_with_retries(requested_at, [&](GatewayRequests& requests) {
            id = requests
                     .submit(ad, Journal::tag_for(ClassAd{ad}.text("JobDirectory").value_or(fallback_name)),
                             requested_at + outage_timeout + 1s)
                     .text();
        });
        on_result_(result_line(request, failure, {id}));
    });
}

void Broker::renew_proxy(const std::string& request, const std::string& id, const std::string& proxy_file) {
    change_job(request, id, [proxy_file](GatewayRequests& requests, const RemoteId& job) {
        requests.renew_proxy(job, proxy_file);
    });
}

void Broker::cancel(const std::string& request, const std::string& id) {
    change_job(request, id, &GatewayRequests::cancel);
}

void Broker::change_job(const std::string& request, const std::string& id, const JobChange& change) {
    const auto remote_id = RemoteId::parse(id);
    if (!remote_id) return on_result_(result_line(request, foreign_id_error(id)));
    submit_queue_.push(
        [this, request, change, job = *remote_id, requested_at = Clock::now()](GatewaySession& session) {
            on_result_(result_line(
                request, session.attempt_with_retries(
                             requested_at, [&](GatewayRequests& requests) { change(requests, job); })));
        });
}

void Broker::status(const std::string& request, const std::string& id) {
    const auto remote_id = RemoteId::parse(id);
    remote_id ? status_queue_.push({request, *remote_id})
              : on_result_(result_line(request, foreign_id_error(id), {"0", "[]"}));
}

void Broker::answer_all(GatewaySession& session, const std::vector<StatusQuery>& queries) {
    if (queries.empty()) return;
    std::vector<RemoteId> ids;
    ids.reserve(queries.size());
    for (const StatusQuery& query : queries) ids.push_back(query.id);
    std::map<std::string, TaskState> states;
    const auto failure =
        session.attempt([&](GatewayRequests& requests) { states = requests.read_states(ids); });
    for (const StatusQuery& query : queries) {
        const auto state = states.find(query.id.text());
        if (failure) {
            answer_failure(query, *failure);
        } else if (state == states.end()) {
            answer(query,
                   held_because(fmt::format("the gateway has no job {} any more", number(query.id.job))));
        } else if (has_ended(state->second)) {
            collect_result(query);
        } else {
            answer(query,
                   {state->second == TaskState::running ? JobStatusCode::running : JobStatusCode::idle});
        }
    }
}

void Broker::collect_result(const StatusQuery& query) {
    if (std::unique_lock lock{mutex_}; !collecting_.insert(query.id.job).second) {
        lock.unlock();
        return answer(query, {JobStatusCode::running});
    }
    result_queue_.push([this, query](GatewaySession& session) {
        Outcome outcome;
        const auto failure =
            session.attempt([&](GatewayRequests& requests) { outcome = requests.collect_result(query.id); });
        {
            const std::scoped_lock lock{mutex_};
            collecting_.erase(query.id.job);
        }
        failure ? answer_failure(query, *failure) : answer(query, outcome);
    });
}

void Broker::answer(const StatusQuery& query, const Outcome& outcome) {
    const std::scoped_lock lock{mutex_};
    running_.erase(query.id.job);
    if (outcome.status == JobStatusCode::running) running_.insert(query.id.job);
    on_result_(result_line(query.request, std::nullopt,
                           {std::to_string(static_cast<int>(outcome.status)), outcome.ad}));
}

void Broker::answer_failure(const StatusQuery& query, const Error& error) {
    if (error.kind() != ErrorKind::unavailable)
        return on_result_(result_line(query.request, error, {"0", "[]"}));
    std::unique_lock lock{mutex_};
    const bool was_running = running_.contains(query.id.job);
    lock.unlock();
    answer(query, {was_running ? JobStatusCode::running : JobStatusCode::idle});
}

}  // namespace htcgrid::condor
