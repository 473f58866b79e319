#pragma once

#include <optional>
#include <span>
#include <string>

#include <htcgrid/status.hpp>

#include "cli/display/rate_meter.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::cli {

[[nodiscard]] TaskCounts sum_counts(std::span<const JobStatus> jobs);

/// Returns one line of at most `width` columns. `rate` is in tasks a second.
[[nodiscard]] std::string format_progress(const TaskCounts& counts, std::optional<double> rate, int width);

/// Draws a line of progress on standard error, if that is a terminal. The destructor erases it.
class ProgressBar {
public:
    /// The bar is redrawn this often, since the time left changes even when no task does.
    static constexpr std::chrono::seconds redraw_interval{1};

    ProgressBar();
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() { hide(); }

    [[nodiscard]] bool is_enabled() const { return is_enabled_; }
    void show(std::span<const JobStatus> jobs);
    void show(const TaskCounts& counts, std::optional<double> usual_rate = {});
    void hide();

private:
    bool is_enabled_;
    bool is_shown_ = false;
    Clock::time_point began_ = Clock::now();
    RateMeter meter_;
};

}  // namespace htcgrid::cli
