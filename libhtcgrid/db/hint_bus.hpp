#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "libhtcgrid/base/fd.hpp"
#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/db/hint.hpp"

namespace htcgrid::db {

/// Delivers hints within this process at once, and to other processes by NOTIFY. In PostgreSQL all commits
/// that notify queue on one lock, so our transactions never notify. A thread here merges the hints and sends
/// them afterwards.
class HintBus {
public:
    using Listener = std::function<void(const Hint&)>;
    /// The listener is called for as long as this lives.
    using Subscription = std::shared_ptr<void>;

    explicit HintBus(std::string conninfo);
    HintBus(const HintBus&) = delete;
    HintBus& operator=(const HintBus&) = delete;
    ~HintBus() = default;

    /// The listener runs on any thread. It must be quick, and must not publish.
    [[nodiscard]] Subscription subscribe(Listener listener);
    void publish(const Hint& hint);

private:
    void deliver(const Hint& hint);
    void wake() const;
    void listen_and_notify(const std::stop_token& stop);
    void run(const std::stop_token& stop);

    Connection connection_;
    Fd wake_fd_;
    std::mutex mutex_;
    std::list<Listener> listeners_;
    Hint unsent_;
    std::jthread thread_;
};

}  // namespace htcgrid::db
