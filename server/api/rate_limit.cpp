#include "server/api/rate_limit.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::server {

void RateLimit::charge(const std::string& user, Clock::time_point now) {
    using namespace std::chrono_literals;
    constexpr Clock::duration burst = 5s;
    const int per_second = settings_->limits.requests_per_second.value_or(1);
    const std::scoped_lock lock{mutex_};
    Clock::time_point& paid_off = paid_off_at_[user];
    if (paid_off >= now + burst)
        fail(ErrorKind::unavailable, "the limit for one user is {} a second", count_of(per_second, "request"),
             Remedy{"slow down, or put many tasks in one job"});
    paid_off = std::max(paid_off, now) + Clock::duration{1s} / per_second;
}

}  // namespace htcgrid::server
