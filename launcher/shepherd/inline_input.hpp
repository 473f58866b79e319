// Gives a task its own piece of a larger input, as a file or through a pipe.
#pragma once

#include <optional>
#include <string>

#include <htcgrid/task.hpp>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::node {

struct UnreadableRange : Error {
    using Error::Error;
};

/// Reads an inline input's data, and then its range. It throws UnreadableRange if the range's file is not the
/// one described, or changes while it is read.
class RangeReader {
public:
    explicit RangeReader(const InlineInput& input);
    /// Returns "" at the end.
    [[nodiscard]] std::string next_piece();

private:
    void check_stamp() const;
    [[noreturn]] void fail_to_read(std::string_view cause) const;

    std::string data_;
    FileRange left_;
    Fd file_;
};

/// A task's standard input, which is filled from a range while the task reads.
class InputPipe {
public:
    explicit InputPipe(const InlineInput& input);

    [[nodiscard]] int task_end() const { return task_end_.get(); }
    /// It is -1 once everything has been written, or after a failure.
    [[nodiscard]] int our_end() const { return failure_ ? -1 : our_end_.get(); }
    /// After a failure the pipe stays open, so that the task cannot take a part for the whole.
    [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

    /// Writes as much as the pipe takes.
    void fill();

private:
    RangeReader reader_;
    Fd task_end_;
    Fd our_end_;
    std::string piece_;
    std::size_t written_ = 0;
    std::optional<std::string> failure_;
};

void write_inline_input(const InlineInput& input, const fs::path& scratch, const TemporaryFile& file);

}  // namespace htcgrid::node
