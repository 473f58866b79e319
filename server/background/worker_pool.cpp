#include "server/background/worker_pool.hpp"

#include <algorithm>

namespace htcgrid::server {

WorkerPool::WorkerPool(int count, bool is_shared, const std::string& conninfo,
                       const store::Database::Announce& announce)
    : most_for_one_client_{is_shared ? count - count / 3 : count} {
    while (std::ssize(threads_) < count) {
        threads_.emplace_back([this, conninfo, announce](const std::stop_token& stop) {
            store::Database database{conninfo, announce};
            for (;;) {
                const auto [client, work] = next(stop);
                if (!work) return;
                // Otherwise each worker in turn would keep a client waiting after the connections went
                // silent.
                database.connection().drop_if_unresponsive();
                work(database);
                finish(client);
            }
        });
    }
}

void WorkerPool::submit(const std::string& client, Work work) {
    const std::scoped_lock lock{mutex_};
    std::deque<Work>& waiting = clients_[client].waiting;
    if (waiting.empty()) turns_.push_back(client);
    waiting.push_back(std::move(work));
    wake_one_worker();
}

/// The worker that has been idle the shortest is the most likely to have its statements prepared, and its
/// backend's memory in the processor's caches.
void WorkerPool::wake_one_worker() {
    if (idle_workers_.empty()) return;
    idle_workers_.back()->notify_one();
    idle_workers_.pop_back();
}

std::pair<std::string, WorkerPool::Work> WorkerPool::next(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    const auto may_start = [&](const std::string& name) {
        return clients_.at(name).running < most_for_one_client_;
    };
    std::condition_variable_any wake;
    const auto is_woken = [&] { return std::ranges::count(idle_workers_, &wake) == 0; };
    while (std::ranges::none_of(turns_, may_start)) {
        idle_workers_.push_back(&wake);
        if (wake.wait(lock, stop, is_woken)) continue;
        std::erase(idle_workers_, &wake);
        return {};
    }
    const auto turn = std::ranges::find_if(turns_, may_start);
    std::string name = std::move(*turn);
    turns_.erase(turn);
    Client& client = clients_.at(name);
    Work work = std::move(client.waiting.front());
    client.waiting.pop_front();
    ++client.running;
    if (!client.waiting.empty()) turns_.push_back(name);
    return {std::move(name), std::move(work)};
}

void WorkerPool::finish(const std::string& client) {
    const std::scoped_lock lock{mutex_};
    const auto entry = clients_.find(client);
    --entry->second.running;
    // This worker may go on with another client's work, and an idle one can then take this client's.
    if (!entry->second.waiting.empty()) return wake_one_worker();
    if (entry->second.running == 0) clients_.erase(entry);
}

}  // namespace htcgrid::server
