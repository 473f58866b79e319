#include "cli/progress.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "cli/terminal.hpp"
#include "libhtcgrid/model/states.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"

namespace htcgrid::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view clear_line = "\r\x1b[K";

std::string format_rate(double rate) {
    if (rate >= 10) return with_commas(std::llround(rate)) + "/s";
    if (rate >= 1) return fmt::format("{:.1f}/s", rate);
    return rate * 60 >= 1 ? fmt::format("{:.1f}/min", rate * 60) : fmt::format("{:.1f}/h", rate * 3600);
}

int terminal_width() {
    winsize size{};
    return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

TaskCounts sum_counts(std::span<const JobStatus> jobs) {
    TaskCounts sum;
    for (const JobStatus& job : jobs) {
        TaskCounts counts = job.counts;
        for (const TaskState state : every_state) count_in(sum, state) += count_in(counts, state);
    }
    return sum;
}

std::string format_progress(const TaskCounts& counts, std::optional<double> rate, int width) {
    std::string text = fmt::format("{}/{}", with_commas(counts.ended()), with_commas(counts.total()));
    const auto add = [&](std::int64_t count, std::string_view word) {
        if (count > 0) text += fmt::format(", {} {}", with_commas(count), word);
    };
    add(counts.failed, "failed");
    add(counts.running, "running");
    if (counts.running == 0) {
        add(counts.held, "held");
        add(counts.waiting, "waiting");
        if (counts.ended() == 0) add(counts.ready, "ready");
    }
    if (rate && *rate > 0) {
        const double seconds = std::ceil(static_cast<double>(counts.total() - counts.ended()) / *rate);
        const std::chrono::seconds left{std::llround(std::min(seconds, 1e9))};
        text += fmt::format(", {}, {} left", format_rate(*rate), format_duration(left));
    }
    const std::int64_t bar = std::min<std::int64_t>(24, width - std::ssize(text) - 4);
    if (bar >= 8) {
        const std::int64_t filled = bar * counts.ended() / std::max<std::int64_t>(counts.total(), 1);
        text = fmt::format("[{}{}] {}", std::string(filled, '#'), std::string(bar - filled, '.'), text);
    }
    return text.substr(0, std::max(width - 1, 0));
}

ProgressBar::ProgressBar()
    : is_enabled_{::isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb"} {}

/// Over the last ten seconds, or as far back as it takes to see a few dozen tasks end.
std::optional<double> ProgressBar::rate_with(std::int64_t ended, Clock::time_point now) {
    if (samples_.back().second != ended) samples_.emplace_back(now, ended);
    while (samples_.size() > 30 && now - samples_.front().first > 10s) samples_.pop_front();
    if (samples_.size() < 2) return std::nullopt;
    return static_cast<double>(ended - samples_.front().second) / in_seconds(now - samples_.front().first);
}

void ProgressBar::show(std::span<const JobStatus> jobs) {
    Duration under_way{};
    for (const JobStatus& job : jobs) under_way = std::max(under_way, time_between(job.started, {}));
    show(sum_counts(jobs), 0,
         under_way > Duration{} ? std::optional{Clock::now() - under_way} : std::nullopt);
}

void ProgressBar::show(const TaskCounts& counts, std::int64_t ended_then,
                       std::optional<Clock::time_point> then) {
    if (!is_enabled_) return;
    const auto now = Clock::now();
    if (samples_.empty() && then) samples_.emplace_back(*then, ended_then);
    const auto rate = samples_.empty() ? std::nullopt : rate_with(counts.ended(), now);
    if (now - began_ < 200ms) return;  // A quick job needs no flicker.
    is_shown_ =
        try_write(STDERR_FILENO, std::string{clear_line} + format_progress(counts, rate, terminal_width()));
}

void ProgressBar::hide() {
    if (std::exchange(is_shown_, false)) static_cast<void>(try_write(STDERR_FILENO, clear_line));
}

}  // namespace htcgrid::cli
