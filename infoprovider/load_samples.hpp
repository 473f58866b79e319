// How busy the gateway has been. Like `Load`, the history names no user and no job.
#pragma once

#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

inline constexpr std::chrono::days longest_history{1};

/// Totals for one interval. It is a few seconds long while there is work, and an idle period is one sample.
struct LoadSample {
    Timestamp began;
    Timestamp ended;
    double slot_seconds = 0;
    double busy_seconds = 0;
    std::int64_t tasks = 0;  ///< How many attempts ended by themselves.
};

/// The mean values over one step of the history.
struct HistoryPoint {
    Timestamp at;  ///< The end of the step.
    double slots = 0;
    double busy = 0;
    double throughput = 0;  ///< It is in tasks per second.
};

struct History {
    Duration step{};
    std::vector<HistoryPoint> points;  ///< The last point ends at the present time.
};

}  // namespace htcgrid
