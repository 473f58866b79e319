// The time by which a task must be dead if its launcher has lost contact, since it may then run elsewhere.
//
// The launcher extends the deadline while it is in contact. Each shepherd enforces it by itself, so that it
// holds when the launcher is frozen. It uses CLOCK_BOOTTIME, which also counts while the machine is
// suspended.
#pragma once

#include <ctime>
#include <optional>

#include "libhtcgrid/base/process.hpp"

namespace htcgrid::node {

/// The detail of an attempt that was killed at its deadline.
inline constexpr const char* offline_detail =
    "it was out of contact for longer than the setting offline_limit";

[[nodiscard]] std::chrono::nanoseconds time_since_boot();

class OfflineDeadline {
public:
    OfflineDeadline();
    OfflineDeadline(const OfflineDeadline&) = delete;
    OfflineDeadline& operator=(const OfflineDeadline&) = delete;
    ~OfflineDeadline();

    void set(std::chrono::nanoseconds since_boot);
    /// Returns the maximum time if there is no deadline.
    [[nodiscard]] Clock::time_point time() const;

    /// While this is on, the kernel kills the shepherd a second after the deadline, in case it is frozen or
    /// stuck. Its task dies with it (spawn.hpp).
    void enforce(bool is_on);

private:
    timer_t timer_{};
    std::optional<std::chrono::nanoseconds> since_boot_;
    bool is_enforced_ = false;
};

}  // namespace htcgrid::node
