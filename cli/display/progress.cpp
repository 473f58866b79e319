#include "cli/display/progress.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/states.hpp"

namespace htcgrid::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view clear_line = "\r\x1b[K";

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
    if (rate) text += fmt::format(", {}, {} left", format_rate(*rate), format_time_left(counts, *rate));
    const std::int64_t bar = std::min<std::int64_t>(24, width - std::ssize(text) - 4);
    if (bar >= 8) text = format_bar(counts.ended(), counts.total(), bar) + " " + text;
    return text.substr(0, std::max(width - 1, 0));
}

ProgressBar::ProgressBar()
    : is_enabled_{::isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb"} {}

void ProgressBar::show(std::span<const JobStatus> jobs) {
    show(sum_counts(jobs), usual_rate_of(jobs));
}

void ProgressBar::show(const TaskCounts& counts, std::optional<double> usual_rate) {
    if (!is_enabled_) return;
    const auto now = Clock::now();
    const auto rate = meter_.add_sample(counts, std::chrono::floor<Duration>(now - began_), usual_rate);
    if (now - began_ < 200ms) return;  // For a quick job the bar would only flicker.
    is_shown_ =
        try_write(STDERR_FILENO, std::string{clear_line} + format_progress(counts, rate, terminal_width()));
}

void ProgressBar::hide() {
    if (std::exchange(is_shown_, false)) static_cast<void>(try_write(STDERR_FILENO, clear_line));
}

}  // namespace htcgrid::cli
