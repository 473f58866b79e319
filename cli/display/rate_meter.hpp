// Measures the rate at which tasks end, and formats rates and progress bars.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>

#include <htcgrid/status.hpp>

namespace htcgrid::cli {

class RateMeter {
public:
    /// Adds a sample, and returns the tasks a second over the last ten seconds, or the last 30 samples if
    /// those reach further back. Any clock will do, if all samples use the same one. Until as many tasks have
    /// ended as are running, the result is `usual_rate`. Time in which no task could run does not count.
    std::optional<double> add_sample(const TaskCounts& counts, Duration now,
                                     std::optional<double> usual_rate = {});

private:
    std::deque<std::pair<Duration, std::int64_t>> samples_;
};

/// Returns the tasks a second that follow from the mean run times of the jobs, and from how many tasks are
/// running.
[[nodiscard]] std::optional<double> usual_rate_of(std::span<const JobStatus> jobs);

[[nodiscard]] std::string format_rate(double tasks_a_second);
/// Held tasks are left out, since nobody knows when they will be released.
[[nodiscard]] std::string format_time_left(const TaskCounts& counts, double tasks_a_second);
/// Returns a bar such as "[###.......]", with `width` marks.
[[nodiscard]] std::string format_bar(std::int64_t done, std::int64_t total, std::int64_t width);

}  // namespace htcgrid::cli
