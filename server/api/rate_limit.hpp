#pragma once

#include <map>
#include <mutex>
#include <string>

#include "libhtcgrid/base/process.hpp"

namespace htcgrid::server {

/// Limits each user's requests per second, and allows a burst of a few seconds' worth. It is thread-safe.
class RateLimit {
public:
    explicit RateLimit(int per_second) : per_second_{per_second} {}

    /// Counts a request, or throws an Error of kind `unavailable`, at which our clients try again.
    void charge(const std::string& user, Clock::time_point now);

private:
    int per_second_;
    std::mutex mutex_;
    std::map<std::string, Clock::time_point> paid_off_at_;
};

}  // namespace htcgrid::server
