#include "infoprovider/history.hpp"

#include <algorithm>
#include <cmath>

#include "libhtcgrid/base/units.hpp"

namespace htcgrid::info {
namespace {

constexpr int steps = 120;

/// More digits would only make the reply longer.
double rounded(double value) {
    return std::round(value * 1e6) / 1e6;
}

HistoryPoint mean_between(std::span<const LoadSample> samples, Timestamp from, Timestamp to) {
    HistoryPoint mean;
    const auto first = std::ranges::upper_bound(samples, from, {}, &LoadSample::ended);
    for (auto sample = first; sample != samples.end() && sample->began < to; ++sample) {
        const Duration overlap = std::min(sample->ended, to) - std::max(sample->began, from);
        if (overlap <= Duration{}) continue;
        const double weight =
            in_seconds(overlap) / in_seconds(sample->ended - sample->began) / in_seconds(to - from);
        mean.slots += weight * sample->slot_seconds;
        mean.busy += weight * sample->busy_seconds;
        mean.throughput += weight * static_cast<double>(sample->tasks);
    }
    // Brief tasks are reported a little late, and so can pile up in one sample.
    return {to, rounded(mean.slots), rounded(std::min(mean.busy, mean.slots)), rounded(mean.throughput)};
}

}  // namespace

History resample_history(std::span<const LoadSample> samples, Duration within) {
    History history{.step = std::max<Duration>(std::chrono::ceil<std::chrono::seconds>(within / steps),
                                               std::chrono::seconds{1})};
    if (samples.empty()) return history;
    const Duration step = history.step;
    const Timestamp now = samples.back().ended;
    const Timestamp start = now - within;
    for (Timestamp to = start - start.time_since_epoch() % step + step; to < now; to += step)
        history.points.push_back(mean_between(samples, to - step, to));
    // The last point covers a whole step too, since the mean of a moment would jump about.
    history.points.push_back(mean_between(samples, now - step, now));
    return history;
}

}  // namespace htcgrid::info
