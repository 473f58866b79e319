#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/db/hint.hpp"
#include "libhtcgrid/system/fd.hpp"

namespace htcgrid::db {

/// Carries hints within this process at once, and to others by NOTIFY. Commits that notify all queue
/// on one lock in PostgreSQL, so none of ours does: a thread here merges hints and sends them after.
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
    void relay(const std::stop_token& stop);
    void run(const std::stop_token& stop);

    Connection connection_;
    Fd doorbell_;
    std::mutex mutex_;
    std::list<Listener> listeners_;
    Hint unsent_;
    std::jthread thread_;
};

}  // namespace htcgrid::db
