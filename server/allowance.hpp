#pragma once

#include <map>
#include <mutex>

#include "libhtcgrid/system/network.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::server {

/// Bounds the time that callers without an identity get: each address has a few seconds in hand, and
/// earns a quarter of the time that passes. For any thread.
class Allowance {
public:
    [[nodiscard]] bool has_some(const IpAddress& address, Clock::time_point now);
    void charge(const IpAddress& address, Clock::duration used, Clock::time_point now);

private:
    std::mutex mutex_;
    std::map<IpAddress, Clock::time_point> paid_off_at_;
    std::size_t next_sweep_at_ = 0;
};

}  // namespace htcgrid::server
