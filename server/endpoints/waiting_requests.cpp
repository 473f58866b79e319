#include "server/endpoints/waiting_requests.hpp"

#include <algorithm>
#include <utility>

namespace htcgrid::server {
namespace {

/// The jobs are checked at least this often, because a hint from another process can be lost.
constexpr Clock::duration longest_sleep = std::chrono::seconds{5};

}  // namespace

void WaitingRequests::add(std::string client, std::set<JobId> jobs, WakeOn wake_on,
                          Clock::time_point deadline, Check check_jobs) {
    const std::int64_t id = ++last_id_;
    waiters_[id] = {.client = std::move(client),
                    .jobs = std::move(jobs),
                    .wake_on = wake_on,
                    .deadline = deadline,
                    .check = std::move(check_jobs),
                    .timer = std::make_unique<net::Timer>(loop_, [this, id] { check(id); })};
    check(id);
}

void WaitingRequests::on_hint(const db::Hint& hint) {
    for (const auto& entry : waiters_) {
        if (entry.second.wake_on == WakeOn::ends && !hint.job_ended) continue;
        const auto is_watched = [&](JobId job) { return entry.second.jobs.contains(job); };
        if (hint.all_jobs || std::ranges::any_of(hint.jobs, is_watched)) check(entry.first);
    }
}

void WaitingRequests::check(std::int64_t id) {
    Waiter& waiter = waiters_.at(id);
    waiter.must_check_again = std::exchange(waiter.is_checking, true);
    if (waiter.must_check_again) return;
    workers_.submit(waiter.client, [this, id, &loop = loop_, check = waiter.check,
                                    deadline = waiter.deadline](store::Database& database) {
        const bool has_answered = check(database, Clock::now() >= deadline);
        loop.post([this, id, has_answered] { after_check(id, has_answered); });
    });
}

void WaitingRequests::after_check(std::int64_t id, bool has_answered) {
    if (has_answered) {
        waiters_.erase(id);
        return;
    }
    Waiter& waiter = waiters_.at(id);
    waiter.is_checking = false;
    waiter.timer->set(waiter.must_check_again ? Clock::duration{}
                                              : std::min(longest_sleep, waiter.deadline - Clock::now()));
}

}  // namespace htcgrid::server
