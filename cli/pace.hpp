// How fast tasks end, and how that is shown.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include <htcgrid/status.hpp>

namespace htcgrid::cli {

class Pace {
public:
    /// So many tasks had ended at that time, on any one clock.
    Pace(std::int64_t ended, Duration time) : samples_{{time, ended}} {}

    /// Returns the tasks a second over the last ten seconds, or as far back as it takes to see a few dozen
    /// end. Nothing while none has.
    std::optional<double> note(std::int64_t ended, Duration now);

private:
    std::deque<std::pair<Duration, std::int64_t>> samples_;
};

[[nodiscard]] std::string format_rate(double tasks_a_second);
[[nodiscard]] std::string format_time_left(const TaskCounts& counts, double tasks_a_second);
/// "[###.......]", with `width` marks.
[[nodiscard]] std::string format_bar(std::int64_t part, std::int64_t whole, std::int64_t width);

}  // namespace htcgrid::cli
