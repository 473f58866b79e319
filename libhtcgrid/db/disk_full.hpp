// When PostgreSQL last told any connection of this process that its disk is full. The database cannot store
// that fact at such a time, so it is kept here.
#pragma once

#include <atomic>
#include <chrono>

namespace htcgrid::db {

class DiskFullReports {
public:
    using Clock = std::chrono::steady_clock;

    static void add() { latest_ = Clock::now(); }

    [[nodiscard]] static bool any_within(Clock::duration time) {
        const Clock::time_point latest = latest_;
        return latest != Clock::time_point{} && Clock::now() - latest < time;
    }

private:
    static inline std::atomic<Clock::time_point> latest_{};
};

}  // namespace htcgrid::db
