// Remembers when PostgreSQL last reported a full disk to any connection of this process. The database cannot
// store that fact at such a time, so it is kept in memory.
#pragma once

#include <atomic>
#include <chrono>

namespace htcgrid::db {

class DiskFullReports {
public:
    using Clock = std::chrono::steady_clock;

    static void add() { latest = Clock::now().time_since_epoch().count(); }

    [[nodiscard]] static bool any_within(Clock::duration time) {
        const Clock::time_point reported{Clock::duration{latest}};
        return reported != Clock::time_point{} && Clock::now() - reported < time;
    }

private:
    static inline constinit std::atomic<Clock::rep> latest{};
};

}  // namespace htcgrid::db
