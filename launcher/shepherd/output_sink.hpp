#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launcher/shepherd/stream_file.hpp"
#include "launcher/shepherd/task_process.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::node {

inline constexpr std::int64_t full_chunk_bytes = 512 * kibibyte;

/// Receives one stream of a task through a pipe. Even a named file is written here and not by the task, so
/// that a failed write is noticed when the task ignores it.
///
/// A captured stream goes to the launcher. One that passes its limit fails the task.
class OutputSink {
public:
    OutputSink(int output_number, const StreamSpec& spec, const wire::NodeSetup& setup,
               const wire::AttemptId& attempt);

    [[nodiscard]] int task_end() const { return task_end_.get(); }
    [[nodiscard]] int our_end() const { return our_end_.get(); }
    [[nodiscard]] bool has_unsent() const {
        return (!unsent_.empty() && !spec_.is_sent_at_end) || (named_ && named_->has_unfinished_line());
    }
    /// Whether so much has gathered that it should be sent at once.
    [[nodiscard]] bool is_full() const {
        return !spec_.is_sent_at_end && std::ssize(unsent_) >= full_chunk_bytes;
    }
    /// The error of the first write that failed.
    [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

    /// Reads once, and returns whether there were any bytes.
    bool read();
    /// Takes bytes as if the task had printed them.
    void take(std::string_view bytes);
    void send_to(wire::FromShepherd& message);
    /// Adds the rest of the output to the message. Call this when the task's processes are gone.
    void finish(wire::FromShepherd& message);

private:
    [[nodiscard]] bool is_captured_whole() const { return !named_ || spec_.is_kept; }
    void capture(std::string_view bytes);
    /// Keeps the bytes for the launcher: in memory, or in a file if there are many and they can wait.
    void keep(std::string_view bytes);
    void add_chunk(wire::FromShepherd& message);
    /// Runs `write`, and notes its error if it is the first.
    void note_failure_of(const std::function<void()>& write);

    int output_number_;
    const StreamSpec& spec_;
    const wire::NodeSetup& setup_;
    const wire::AttemptId& attempt_;
    Fd our_end_;
    Fd task_end_;
    std::optional<StreamFileWriter> named_;
    std::string unsent_;
    Fd file_;  ///< Once it is open, it has all that was captured.
    std::int64_t captured_ = 0;
    std::optional<std::string> failure_;
};

}  // namespace htcgrid::node
