#pragma once

#include <map>
#include <mutex>
#include <string>

#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/config/live_settings.hpp"

namespace htcgrid::server {

/// Limits each user's requests per second, and allows a burst of a few seconds' worth. It is thread-safe.
class RateLimit {
public:
    explicit RateLimit(LiveSettings settings) : settings_{std::move(settings)} {}

    /// Counts a request, or throws an Error of kind `unavailable`, at which our clients try again.
    void charge(const std::string& user, Clock::time_point now);

private:
    LiveSettings settings_;
    std::mutex mutex_;
    std::map<std::string, Clock::time_point> paid_off_at_;
};

}  // namespace htcgrid::server
