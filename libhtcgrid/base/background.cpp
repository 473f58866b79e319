#include "libhtcgrid/base/background.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <set>

#include <fmt/ranges.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process_tree.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid {
namespace {

std::int64_t unread_input_of(pid_t pid) {
    const std::string input = fmt::format("/proc/{}/fd/0", pid);
    if (std::error_code ignored; !fs::is_fifo(input, ignored)) return 0;
    const Fd pipe{::open(input.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    int bytes = 0;
    return pipe && ::ioctl(pipe.get(), FIONREAD, &bytes) == 0 ? bytes : 0;
}

}  // namespace

Activity measure_activity(std::span<const ProcessStatus> processes) {
    Activity activity;
    for (const ProcessStatus& process : processes) {
        activity.cpu_time += process.cpu_time;
        const std::string counters = read_process_file(process.pid, "io");
        activity.written_bytes += number_after("wchar:", counters).value_or(0);
        activity.read_bytes += number_after("rchar:", counters).value_or(0);
        activity.unread_bytes += unread_input_of(process.pid);
        activity.is_runnable = activity.is_runnable || process.is_runnable;
    }
    return activity;
}

BackgroundProgress::State BackgroundProgress::classify(const Activity& activity, Clock::time_point now) {
    if (!window_) {
        window_ = Window{now, activity};
        last_busy_ = now;
    }
    ++window_->samples;
    if (activity.is_runnable) ++window_->runnable_samples;
    const Window past = *window_;
    const Clock::duration length = now - past.start;
    if (length < window) return State::working;
    window_ = Window{now, activity};

    // The sums fall when a process ends, which is progress too.
    const Duration cpu_time = std::chrono::abs(activity.cpu_time - past.at_start.cpu_time);
    const std::int64_t written = std::abs(activity.written_bytes - past.at_start.written_bytes);
    const std::int64_t read = std::abs(activity.read_bytes - past.at_start.read_bytes);
    const bool is_reading = activity.unread_bytes != past.at_start.unread_bytes || read > 256 * kibibyte;
    const bool is_mostly_runnable = 2 * past.runnable_samples > past.samples;
    if (cpu_time > length / 5 || written > 64 * kibibyte || is_reading || is_mostly_runnable) {
        last_busy_ = now;
        return State::working;
    }
    const bool has_input = activity.unread_bytes > 0;
    if (cpu_time <= length / 20 && written == 0 && read < 16 * kibibyte && !has_input) return State::idle;
    if (now - last_busy_ <= slow_limit) return State::working;
    return has_input ? State::stuck : State::endless;
}

std::string describe_ended_processes(std::span<const ProcessStatus> processes,
                                     BackgroundProgress::State state) {
    constexpr std::size_t max_names = 5;
    std::set<std::string> names;
    for (const ProcessStatus& process : processes) {
        const std::string name = printable(trim(read_process_file(process.pid, "comm")));
        if (!name.empty() && names.size() < max_names) names.insert(name);
    }
    const char* const subject = processes.size() == 1 ? "process was" : "processes were";
    if (state == BackgroundProgress::State::idle)
        return fmt::format("{} idle background {} ended: {}", processes.size(), subject,
                           fmt::join(names, ", "));
    return fmt::format(
        "{} background {} ended after {} of {}: {}", processes.size(), subject,
        format_duration(BackgroundProgress::slow_limit),
        state == BackgroundProgress::State::stuck ? "leaving piped input unread" : "little activity",
        fmt::join(names, ", "));
}

}  // namespace htcgrid
