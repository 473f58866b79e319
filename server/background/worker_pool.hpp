#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "libhtcgrid/store/database.hpp"

namespace htcgrid::server {

/// A fixed number of threads with a database connection each, however many clients there are.
class WorkerPool {
public:
    /// It must not throw.
    using Work = std::function<void(store::Database&)>;

    WorkerPool(int count, const std::string& conninfo, const store::Database::Announce& announce);
    void submit(Work work);

private:
    Work next(const std::stop_token& stop);

    std::mutex mutex_;
    std::condition_variable_any has_work_;
    std::deque<Work> queue_;
    std::vector<std::jthread> threads_;
};

}  // namespace htcgrid::server
