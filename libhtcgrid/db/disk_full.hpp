// Remembers when PostgreSQL last reported a full disk to any connection of this process. The database cannot
// store that fact at such a time, so it is kept in memory.
#pragma once

#include <atomic>
#include <chrono>

namespace htcgrid::db {

class DiskFullReports {
public:
    using Clock = std::chrono::steady_clock;

    static void add() { latest = Clock::now(); }

    [[nodiscard]] static bool any_within(Clock::duration time) {
        const Clock::time_point reported = latest;
        return reported != Clock::time_point{} && Clock::now() - reported < time;
    }

private:
    static inline std::atomic<Clock::time_point> latest{};
};

}  // namespace htcgrid::db
