#include "launcher/shepherd/offline_deadline.hpp"

#include "libhtcgrid/base/fail.hpp"

namespace htcgrid::node {

std::chrono::nanoseconds time_since_boot() {
    timespec now{};
    ::clock_gettime(CLOCK_BOOTTIME, &now);
    return std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec};
}

OfflineDeadline::OfflineDeadline() {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGKILL;
    if (::timer_create(CLOCK_BOOTTIME, &event, &timer_) != 0)
        refuse("no timer could be made: {}", error_text());
}

OfflineDeadline::~OfflineDeadline() {
    ::timer_delete(timer_);
}

void OfflineDeadline::set(std::chrono::nanoseconds since_boot) {
    since_boot_ = since_boot;
    if (is_enforced_) enforce(true);
}

Clock::time_point OfflineDeadline::time() const {
    return since_boot_ ? Clock::now() + (*since_boot_ - time_since_boot()) : Clock::time_point::max();
}

void OfflineDeadline::enforce(bool is_on) {
    is_enforced_ = is_on;
    if (!since_boot_) return;
    const auto seconds = std::chrono::floor<std::chrono::seconds>(*since_boot_);
    itimerspec setting{};
    if (is_on)
        setting.it_value = {.tv_sec = seconds.count() + 1, .tv_nsec = (*since_boot_ - seconds).count()};
    ::timer_settime(timer_, TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace htcgrid::node
