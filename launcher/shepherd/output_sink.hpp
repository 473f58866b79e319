#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launcher/shepherd/stream_file.hpp"
#include "launcher/shepherd/task_plan.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::node {

/// Takes one stream of a task through a pipe. Even a named file is written here and not by the task,
/// so that a failed write is noticed when the task ignores it.
///
/// A captured stream has three stretches: its beginning goes to the store, what follows to an overflow
/// file on this node, and what is past that file's limit is counted and dropped. The overflow file of a
/// stream that is kept goes to the store too, once the task has ended.
class OutputSink {
public:
    OutputSink(int part, const StreamPlan& plan, const wire::NodeSetup& setup,
               const wire::AttemptId& attempt);

    [[nodiscard]] int task_end() const { return task_end_.get(); }
    [[nodiscard]] int our_end() const { return our_end_.get(); }
    [[nodiscard]] bool has_unsent() const {
        return !unsent_.empty() || (named_ && named_->has_unfinished_line());
    }
    /// The first write that failed.
    [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

    /// Reads once, and says whether there was anything.
    bool read();
    void send_to(wire::FromShepherd& message);
    /// When the task's processes are gone.
    void finish(wire::FromShepherd& message);

private:
    /// Returns how many of the bytes are for the store.
    std::size_t keep_beginning(std::string_view bytes);
    void overflow(std::string_view bytes);
    /// Runs `write`, and notes its error if it is the first.
    void note_failure_of(const std::function<void()>& write);
    void report_overflow(wire::Result& result);
    [[nodiscard]] std::string overflow_name() const;

    int part_;
    const StreamPlan& plan_;
    const wire::NodeSetup& setup_;
    const wire::AttemptId& attempt_;
    Fd our_end_;
    Fd task_end_;
    std::optional<StreamFile> named_;
    fs::path overflow_path_;
    Fd overflow_;
    std::string unsent_;
    std::int64_t captured_ = 0;
    std::int64_t overflowed_ = 0;
    std::int64_t dropped_ = 0;
    std::optional<std::string> failure_;
};

}  // namespace htcgrid::node
