#pragma once

#include <functional>
#include <optional>

#include "cli/display/followed_stream.hpp"
#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {

/// The end of a batch job terminates a whole pipeline, in any order. So a command whose reader has gone waits
/// this long for a SIGTERM of its own, before it cancels its job.
inline constexpr Duration wait_for_termination = std::chrono::seconds{1};

/// Prints what a job's tasks printed, in task order, each byte once. It notes on standard error what is
/// missing.
class OutputPrinter {
public:
    /// Where each of the tasks' streams goes: a descriptor, or -1 for nowhere.
    struct Routing {
        int out = -1;
        int err = -1;
    };

    OutputPrinter(api::Gateway& gateway, const Target& target, Routing routing,
                  std::function<void()> before_write = {});

    /// Has it print only these of the target's tasks.
    void restrict_to(const IndexRange& indices) {
        next_ = indices.first;
        last_ = indices.last;
    }

    /// Prints the output up to the first task that has not ended. Returns true if every task has ended.
    bool print_ended();
    /// Prints what the first unfinished task has printed so far.
    void print_running();
    /// Prints all remaining output, whether or not its tasks have ended.
    void print_all();

    /// Whether nothing was missing from what it has printed so far.
    [[nodiscard]] bool is_whole() const { return is_whole_; }

    /// Whether a pipe or a file has been given output that differs from that of a task's last attempt.
    [[nodiscard]] bool is_mixed() const { return is_mixed_; }

    /// Whether the terminal's cursor may be after some output, where a progress bar would overwrite it.
    [[nodiscard]] bool is_mid_line() const { return is_mid_line_; }

private:
    struct FollowedTask {
        TaskIndex index = 0;
        int attempt = 0;
        FollowedStream out{};
        FollowedStream err{};
    };

    void print_pages(bool unfinished);
    void print_followed(FollowedTask& followed, const TaskOutput& task, bool has_ended);
    /// Prints the stream from that byte on, and adds those bytes to `followed` unless it is null.
    void print_stream(const TaskOutput& task, Stream stream, std::int64_t first, FollowedStream* followed);
    void finish_task(const TaskOutput& task);
    [[nodiscard]] int descriptor_for(Stream stream) const {
        return stream == Stream::out ? routing_.out : routing_.err;
    }
    void print_note(const std::string& message);
    void write(int fd, std::string_view bytes);

    api::Gateway& gateway_;
    JobId job_;
    std::optional<TaskIndex> next_;
    TaskIndex last_;
    Routing routing_;
    std::function<void()> before_write_;
    std::int64_t unflushed_bytes_ = 0;
    bool is_mid_line_ = false;
    bool is_whole_ = true;
    bool is_mixed_ = false;
    /// The output of task `next_` that was printed while that task was still running.
    std::optional<FollowedTask> followed_;
    std::vector<api::OutputFile>
        delivered_;  ///< The long streams of the current page that have been printed.
};

/// Says on standard error that some output is missing, and returns the exit status for that.
[[nodiscard]] int report_incomplete_output(const Target& target);

}  // namespace htcgrid::cli
