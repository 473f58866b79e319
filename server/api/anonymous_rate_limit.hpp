#pragma once

#include <map>
#include <mutex>

#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::server {

/// Limits the time spent on unauthenticated callers. Each address may use a burst of a few seconds, and after
/// that a quarter of the time that passes. It is thread-safe.
class AnonymousRateLimit {
public:
    [[nodiscard]] bool allows(const IpAddress& address, Clock::time_point now);
    void charge(const IpAddress& address, Clock::duration used, Clock::time_point now);

private:
    std::mutex mutex_;
    std::map<IpAddress, Clock::time_point> paid_off_at_;
    std::size_t next_sweep_at_ = 0;
};

}  // namespace htcgrid::server
