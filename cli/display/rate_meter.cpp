#include "cli/display/rate_meter.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::cli {

std::optional<double> RateMeter::add_sample(const TaskCounts& counts, Duration now,
                                            std::optional<double> usual_rate) {
    const std::int64_t ended = counts.ended();
    const bool is_paused = counts.running + counts.ready == 0;
    const bool was_retried = !samples_.empty() && ended < samples_.back().second;
    if (is_paused || was_retried) samples_.clear();
    if (is_paused) return std::nullopt;
    if (samples_.empty() || samples_.back().second != ended) samples_.emplace_back(now, ended);
    while (samples_.size() > 30 && now - samples_.front().first > std::chrono::seconds{10})
        samples_.pop_front();
    // If no task ends for twice the mean run time, the mean does not hold for those that are running.
    constexpr double spare_seconds = 5;
    const double silence = in_seconds(now - samples_.back().first);
    if (usual_rate && silence > 2 * static_cast<double>(counts.running) / *usual_rate + spare_seconds)
        usual_rate.reset();
    const auto [then, ended_then] = samples_.front();
    if (ended == ended_then || now <= then) return usual_rate;
    if (usual_rate && ended - ended_then < counts.running && samples_.size() < 30) return usual_rate;
    return static_cast<double>(ended - ended_then) / in_seconds(now - then);
}

std::optional<double> usual_rate_of(std::span<const JobStatus> jobs) {
    double rate = 0;
    for (const JobStatus& job : jobs) {
        if (job.workflow)
            continue;  // Its steps differ, so their mean says nothing of those that are running.
        if (const Duration mean = job.mean_run_time.value_or(Duration{}); mean > Duration{})
            rate += static_cast<double>(job.counts.running) / in_seconds(mean);
    }
    return rate > 0 ? std::optional{rate} : std::nullopt;
}

std::string format_rate(double tasks_a_second) {
    if (tasks_a_second >= 10) return with_commas(std::llround(tasks_a_second)) + "/s";
    if (tasks_a_second >= 1) return fmt::format("{:.1f}/s", tasks_a_second);
    const double a_minute = tasks_a_second * 60;
    return a_minute >= 1 ? fmt::format("{:.1f}/min", a_minute) : fmt::format("{:.1f}/h", a_minute * 60);
}

std::string format_time_left(const TaskCounts& counts, double tasks_a_second) {
    const double seconds =
        std::ceil(static_cast<double>(counts.total() - counts.ended() - counts.held) / tasks_a_second);
    return format_duration(std::chrono::seconds{std::llround(std::min(seconds, 1e9))});
}

std::string format_bar(std::int64_t done, std::int64_t total, std::int64_t width) {
    const std::int64_t filled = width * std::min(done, total) / std::max<std::int64_t>(total, 1);
    return fmt::format("[{}{}]", std::string(filled, '#'), std::string(width - filled, '.'));
}

}  // namespace htcgrid::cli
