#pragma once

#include <map>
#include <memory>
#include <set>

#include "launcher/wire/loop.hpp"
#include "libhtcgrid/db/hint.hpp"
#include "libhtcgrid/system/process.hpp"
#include "server/workers.hpp"

namespace htcgrid::server {

/// Requests that wait for jobs to change. They hold no thread and no connection while they do.
/// Use it from the loop's thread.
class Waiters {
public:
    /// Runs on a worker, and says whether it has answered. It must answer if it is the last look.
    using Look = std::function<bool(store::Database&, bool is_last)>;

    Waiters(net::EventLoop& loop, Workers& workers) : loop_{loop}, workers_{workers} {}

    enum class Minds : bool { ends, changes };

    /// Looks now, whenever a hint says that one of the jobs has done what it minds, and at the deadline.
    void add(std::set<JobId> jobs, Minds minds, Clock::time_point deadline, Look look_at_jobs);
    void hear(const db::Hint& hint);

private:
    struct Waiter {
        std::set<JobId> jobs;
        Minds minds = Minds::changes;
        Clock::time_point deadline;
        Look look;
        std::unique_ptr<net::Timer> timer;
        bool is_looking = false;
        bool must_look_again = false;
    };

    void look(std::int64_t id);
    void after_look(std::int64_t id, bool has_answered);

    net::EventLoop& loop_;
    Workers& workers_;
    std::map<std::int64_t, Waiter> waiters_;
    std::int64_t last_id_ = 0;
};

}  // namespace htcgrid::server
