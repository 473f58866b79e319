#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "libhtcgrid/store/database.hpp"

namespace htcgrid::server {

/// A fixed number of threads with a database connection each, however many clients there are. The clients
/// take turns, so one with many requests does not make the others wait behind them.
class WorkerPool {
public:
    /// It must not throw.
    using Work = std::function<void(store::Database&)>;

    /// If several users share the pool, a third of it is kept from any one client, whose requests may all be
    /// slow.
    WorkerPool(int count, bool is_shared, const std::string& conninfo,
               const store::Database::Announce& announce);
    void submit(const std::string& client, Work work);

private:
    struct Client {
        std::deque<Work> waiting;
        int running = 0;
    };

    /// Returns the client and its work, which is empty when the pool stops.
    std::pair<std::string, Work> next(const std::stop_token& stop);
    void finish(const std::string& client);
    void wake_one_worker();

    int most_for_one_client_;

    std::mutex mutex_;
    std::vector<std::condition_variable_any*> idle_workers_;  // The last has been idle the shortest.
    std::map<std::string, Client> clients_;
    std::deque<std::string> turns_;  // The clients that have work waiting.
    std::vector<std::jthread> threads_;
};

}  // namespace htcgrid::server
