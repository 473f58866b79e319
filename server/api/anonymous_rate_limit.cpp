#include "server/api/anonymous_rate_limit.hpp"

#include <algorithm>

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

constexpr int slowdown = 4;
constexpr Clock::duration anonymous_burst = 2s;
constexpr Clock::duration minimum_charge = 1ms;

}  // namespace

bool AnonymousRateLimit::allows(const IpAddress& address, Clock::time_point now) {
    const std::scoped_lock lock{mutex_};
    const auto debt = paid_off_at_.find(address);
    return debt == paid_off_at_.end() || debt->second < now + slowdown * anonymous_burst;
}

void AnonymousRateLimit::charge(const IpAddress& address, Clock::duration used, Clock::time_point now) {
    const std::scoped_lock lock{mutex_};
    Clock::time_point& paid_off = paid_off_at_[address];
    paid_off = std::max(paid_off, now) + slowdown * std::max(used, minimum_charge);
    if (paid_off_at_.size() < next_sweep_at_) return;
    std::erase_if(paid_off_at_, [&](const auto& debt) { return debt.second < now; });
    next_sweep_at_ = 2 * paid_off_at_.size() + 1000;
}

}  // namespace htcgrid::server
