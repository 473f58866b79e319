// Decides how long to wait for the processes that a program leaves in the background when it exits.
//
// Some finish its work, as gzip does in `prog > >(gzip > file)`. Others are idle, such as ssh-agent, or would
// go on for ever, such as a loop that logs the load each second.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "libhtcgrid/base/process.hpp"

namespace htcgrid {

/// What some processes have done since they started, with their children that have ended.
struct Activity {
    Duration cpu_time{};
    std::int64_t written_bytes = 0;
    /// Data sent on a socket does not count as written, but it had to be read first.
    std::int64_t read_bytes = 0;
    std::int64_t unread_bytes = 0;  ///< The bytes that wait in the pipes that are their standard input.
    bool is_runnable = false;       ///< Whether any of them is running, or waits for a core or a disk.
};

[[nodiscard]] Activity measure_activity(std::span<const ProcessStatus> processes);

/// Classifies a series of measurements, one window of time after the other. It does no I/O.
class BackgroundProgress {
public:
    enum class State {
        working,
        idle,     ///< They have done nothing for a whole window.
        endless,  ///< They have done only a little in each window, for longer than `slow_limit`.
        stuck,    ///< They have done little or nothing for that long, and have input that they have not read.
    };

    static constexpr std::chrono::milliseconds sample_interval{100};
    static constexpr std::chrono::seconds window{2};
    static constexpr std::chrono::minutes slow_limit{1};

    [[nodiscard]] State classify(const Activity& activity, Clock::time_point now);

private:
    struct Window {
        Clock::time_point start;
        Activity at_start;
        int samples = 0;
        int runnable_samples = 0;
    };

    std::optional<Window> window_;
    Clock::time_point last_busy_;
};

/// A note for an attempt's history, such as "1 idle background process was ended: sleep".
[[nodiscard]] std::string describe_ended_processes(std::span<const ProcessStatus> processes,
                                                   BackgroundProgress::State state);

}  // namespace htcgrid
