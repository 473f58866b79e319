#pragma once

#include <map>
#include <memory>
#include <set>

#include "launcher/wire/loop.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/db/hint.hpp"
#include "server/background/worker_pool.hpp"

namespace htcgrid::server {

/// Requests that wait for jobs to change. They hold no thread and no connection while they do.
/// Use it from the loop's thread.
class WaitingRequests {
public:
    /// Runs on a worker, and returns whether it has answered the request. It must answer if `is_last`.
    using Check = std::function<bool(store::Database&, bool is_last)>;

    WaitingRequests(net::EventLoop& loop, WorkerPool& workers) : loop_{loop}, workers_{workers} {}

    enum class WakeOn : bool { ends, changes };

    /// Checks now, whenever a hint reports a `wake_on` event for one of the jobs, and at the deadline.
    void add(std::string client, std::set<JobId> jobs, WakeOn wake_on, Clock::time_point deadline,
             Check check_jobs);
    void on_hint(const db::Hint& hint);

private:
    struct Waiter {
        std::string client;
        std::set<JobId> jobs;
        WakeOn wake_on = WakeOn::changes;
        Clock::time_point deadline;
        Check check;
        std::unique_ptr<net::Timer> timer;
        bool is_checking = false;
        bool must_check_again = false;
    };

    void check(std::int64_t id);
    void after_check(std::int64_t id, bool has_answered);

    net::EventLoop& loop_;
    WorkerPool& workers_;
    std::map<std::int64_t, Waiter> waiters_;
    std::int64_t last_id_ = 0;
};

}  // namespace htcgrid::server
