#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <utility>

#include "libhtcgrid/db/hint_bus.hpp"

namespace htcgrid::db {

/// Lets a thread sleep until there is a hint that it cares for.
class Doorbell {
public:
    Doorbell(HintBus& hints, std::function<bool(const Hint&)> matters)
        : subscription_{hints.subscribe([this, matters = std::move(matters)](const Hint& hint) {
              if (!matters(hint)) return;
              const std::scoped_lock lock{mutex_};
              has_rung_ = true;
              ring_.notify_one();
          })} {}

    /// Returns at once if it has rung since the last wait.
    void wait(const std::stop_token& stop, std::chrono::steady_clock::duration longest) {
        std::unique_lock lock{mutex_};
        ring_.wait_for(lock, stop, longest, [&] { return has_rung_; });
        has_rung_ = false;
    }

private:
    std::mutex mutex_;
    std::condition_variable_any ring_;
    bool has_rung_ = false;
    HintBus::Subscription subscription_;
};

}  // namespace htcgrid::db
