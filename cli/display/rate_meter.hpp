// Measures the rate at which tasks end, and formats rates and progress bars.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include <htcgrid/status.hpp>

namespace htcgrid::cli {

class RateMeter {
public:
    /// `ended` tasks had ended at `time`. Any clock will do, if all samples use the same one.
    RateMeter(std::int64_t ended, Duration time) : samples_{{time, ended}} {}

    /// Adds a sample, and returns the tasks a second over the last ten seconds, or the last 30 samples if
    /// those reach further back. Returns nothing while no task has ended.
    std::optional<double> add_sample(std::int64_t ended, Duration now);

private:
    std::deque<std::pair<Duration, std::int64_t>> samples_;
};

[[nodiscard]] std::string format_rate(double tasks_a_second);
[[nodiscard]] std::string format_time_left(const TaskCounts& counts, double tasks_a_second);
/// Returns a bar such as "[###.......]", with `width` marks.
[[nodiscard]] std::string format_bar(std::int64_t done, std::int64_t total, std::int64_t width);

}  // namespace htcgrid::cli
