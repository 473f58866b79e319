#include "server/background/worker_pool.hpp"

namespace htcgrid::server {

WorkerPool::WorkerPool(int count, const std::string& conninfo, const store::Database::Announce& announce) {
    while (std::ssize(threads_) < count) {
        threads_.emplace_back([this, conninfo, announce](const std::stop_token& stop) {
            store::Database database{conninfo, announce};
            while (const Work work = next(stop)) {
                // Otherwise each worker in turn would keep a client waiting after the connections went
                // silent.
                database.connection().drop_if_unresponsive();
                work(database);
            }
        });
    }
}

void WorkerPool::submit(Work work) {
    const std::scoped_lock lock{mutex_};
    queue_.push_back(std::move(work));
    has_work_.notify_one();
}

WorkerPool::Work WorkerPool::next(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    if (!has_work_.wait(lock, stop, [&] { return !queue_.empty(); })) return {};
    Work work = std::move(queue_.front());
    queue_.pop_front();
    return work;
}

}  // namespace htcgrid::server
