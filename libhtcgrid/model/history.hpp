// How busy the gateway has been. Like its load, this names no user and no job.
#pragma once

#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

inline constexpr std::chrono::days longest_history{1};

/// Totals for a stretch of time: a few seconds while there is work, and all of a pause.
struct LoadSample {
    Timestamp began;
    Timestamp ended;
    double slot_seconds = 0;
    double busy_seconds = 0;
    std::int64_t tasks = 0;  ///< Attempts that came to an end of their own.
};

/// Means for one step.
struct HistoryPoint {
    Timestamp at;  ///< Its end.
    double slots = 0;
    double busy = 0;
    double throughput = 0;  ///< Tasks a second.
};

struct History {
    Duration step{};
    std::vector<HistoryPoint> points;  ///< The last ends now.
};

}  // namespace htcgrid
