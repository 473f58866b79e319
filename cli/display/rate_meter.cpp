#include "cli/display/rate_meter.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::cli {

std::optional<double> RateMeter::add_sample(std::int64_t ended, Duration now) {
    if (ended < samples_.back().second) samples_.clear();  // A retry has lowered the count, so start over.
    if (samples_.empty() || samples_.back().second != ended) samples_.emplace_back(now, ended);
    while (samples_.size() > 30 && now - samples_.front().first > std::chrono::seconds{10})
        samples_.pop_front();
    const auto [then, ended_then] = samples_.front();
    if (ended == ended_then || now <= then) return std::nullopt;
    return static_cast<double>(ended - ended_then) / in_seconds(now - then);
}

std::string format_rate(double tasks_a_second) {
    if (tasks_a_second >= 10) return with_commas(std::llround(tasks_a_second)) + "/s";
    if (tasks_a_second >= 1) return fmt::format("{:.1f}/s", tasks_a_second);
    const double a_minute = tasks_a_second * 60;
    return a_minute >= 1 ? fmt::format("{:.1f}/min", a_minute) : fmt::format("{:.1f}/h", a_minute * 60);
}

std::string format_time_left(const TaskCounts& counts, double tasks_a_second) {
    const double seconds = std::ceil(static_cast<double>(counts.total() - counts.ended()) / tasks_a_second);
    return format_duration(std::chrono::seconds{std::llround(std::min(seconds, 1e9))});
}

std::string format_bar(std::int64_t done, std::int64_t total, std::int64_t width) {
    const std::int64_t filled = width * std::min(done, total) / std::max<std::int64_t>(total, 1);
    return fmt::format("[{}{}]", std::string(filled, '#'), std::string(width - filled, '.'));
}

}  // namespace htcgrid::cli
