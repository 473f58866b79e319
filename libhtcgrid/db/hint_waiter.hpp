#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <utility>

#include "libhtcgrid/db/hint_bus.hpp"

namespace htcgrid::db {

/// Lets a thread sleep until a relevant hint arrives.
class HintWaiter {
public:
    HintWaiter(HintBus& hints, std::function<bool(const Hint&)> is_relevant)
        : subscription_{hints.subscribe([this, is_relevant = std::move(is_relevant)](const Hint& hint) {
              if (!is_relevant(hint)) return;
              const std::scoped_lock lock{mutex_};
              has_hint_ = true;
              condition_.notify_one();
          })} {}

    /// Returns at once if a relevant hint has arrived since the last wait.
    void wait(const std::stop_token& stop, std::chrono::steady_clock::duration longest) {
        std::unique_lock lock{mutex_};
        condition_.wait_for(lock, stop, longest, [&] { return has_hint_; });
        has_hint_ = false;
    }

private:
    std::mutex mutex_;
    std::condition_variable_any condition_;
    bool has_hint_ = false;
    HintBus::Subscription subscription_;
};

}  // namespace htcgrid::db
