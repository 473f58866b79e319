#include "server/waiters.hpp"

#include <algorithm>
#include <utility>

namespace htcgrid::server {
namespace {

/// A hint from another process can be lost.
constexpr Clock::duration longest_sleep = std::chrono::seconds{5};

}  // namespace

void Waiters::add(std::set<JobId> jobs, Minds minds, Clock::time_point deadline, Look look_at_jobs) {
    const std::int64_t id = ++last_id_;
    waiters_[id] = {.jobs = std::move(jobs),
                    .minds = minds,
                    .deadline = deadline,
                    .look = std::move(look_at_jobs),
                    .timer = std::make_unique<net::Timer>(loop_, [this, id] { look(id); })};
    look(id);
}

void Waiters::hear(const db::Hint& hint) {
    for (const auto& entry : waiters_) {
        if (entry.second.minds == Minds::ends && !hint.job_ended) continue;
        const auto is_watched = [&](JobId job) { return entry.second.jobs.contains(job); };
        if (hint.all_jobs || std::ranges::any_of(hint.jobs, is_watched)) look(entry.first);
    }
}

void Waiters::look(std::int64_t id) {
    Waiter& waiter = waiters_.at(id);
    waiter.must_look_again = std::exchange(waiter.is_looking, true);
    if (waiter.must_look_again) return;
    workers_.submit(
        [this, id, &loop = loop_, look = waiter.look, deadline = waiter.deadline](store::Database& database) {
            const bool has_answered = look(database, Clock::now() >= deadline);
            loop.post([this, id, has_answered] { after_look(id, has_answered); });
        });
}

void Waiters::after_look(std::int64_t id, bool has_answered) {
    if (has_answered) {
        waiters_.erase(id);
        return;
    }
    Waiter& waiter = waiters_.at(id);
    waiter.is_looking = false;
    waiter.timer->set(waiter.must_look_again ? Clock::duration{}
                                             : std::min(longest_sleep, waiter.deadline - Clock::now()));
}

}  // namespace htcgrid::server
