// Decides how long to wait for the processes that a program leaves in the background when it exits.
//
// Some finish its work, as gzip does in `prog > >(gzip > file)`. Others are idle, such as ssh-agent, or would
// go on for ever, such as a loop that logs the load each second.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "libhtcgrid/system/process.hpp"

namespace htcgrid {

/// What some processes have done since they started, with their children that have ended.
struct Activity {
    Duration cpu_time{};
    std::int64_t written_bytes = 0;
    std::int64_t read_bytes =
        0;  ///< What is sent on a socket does not count as written, but it has been read.
    std::int64_t unread_bytes = 0;  ///< In the pipes that are their standard input.
    bool is_runnable = false;       ///< One of them is running, or waits for a core or a disk.
};

[[nodiscard]] Activity measure_activity(std::span<const ProcessStatus> processes);

/// Judges a series of measurements, one window of time after the other. It does no I/O.
class BackgroundProgress {
public:
    enum class Verdict {
        working,
        idle,     ///< They have done nothing for a whole window.
        endless,  ///< They have done only a little in each window, for longer than `slow_limit`.
        stuck,    ///< Likewise, or they have done nothing, and there is input that they have not read.
    };

    static constexpr std::chrono::milliseconds look_interval{100};
    static constexpr std::chrono::seconds window{2};
    static constexpr std::chrono::minutes slow_limit{1};

    [[nodiscard]] Verdict judge(const Activity& activity, Clock::time_point now);

private:
    struct Window {
        Clock::time_point start;
        Activity at_start;
        int looks = 0;
        int runnable_looks = 0;
    };

    std::optional<Window> window_;
    Clock::time_point last_busy_;
};

/// A note for an attempt's history, such as "1 idle background process was ended: sleep".
[[nodiscard]] std::string describe_ended(std::span<const ProcessStatus> processes,
                                         BackgroundProgress::Verdict verdict);

}  // namespace htcgrid
