// Writes the file of a task's --stdout or --stderr. Earlier content stays, unless the file is the task's own.
//
// An attempt that is run again must leave nothing behind in a file that is appended to. So there are small
// files, called records, in appends/ of the directory for long output. A record is removed once the
// dispatcher has acknowledged the task's success.
#pragma once

#include <string>
#include <string_view>

#include "launcher/shepherd/task_process.hpp"
#include "libhtcgrid/base/files.hpp"

namespace htcgrid::node {

class StreamFileWriter {
public:
    /// Opens the file, and removes what an earlier attempt of the task has left at its end.
    StreamFileWriter(const StreamSpec& spec, const wire::NodeSetup& setup, int attempt);

    /// Gives up the file if it is a named pipe, which the task must write by itself.
    [[nodiscard]] Fd take_if_pipe();

    void write(std::string_view bytes);

    /// A live file gets whole lines, since other jobs may write it too. An unfinished line is written once no
    /// output has come between two calls of `flush_if_quiet`.
    [[nodiscard]] bool has_unfinished_line() const { return mode_ == StreamMode::live && !held_.empty(); }
    void flush_if_quiet();

    /// Closes the file, and adds to the message what is left to do.
    void finish(wire::FromShepherd& message);

private:
    void undo_earlier_attempt();
    void append_live(std::size_t size);
    void spool_held();
    [[nodiscard]] fs::path spool_beside(int attempt) const;

    fs::path path_;
    StreamMode mode_;
    int attempt_;
    fs::path scratch_;
    fs::path record_path_;
    Fd file_;
    std::string held_;  ///< The bytes that are in no file yet.
    bool has_grown_ = false;

    // These are for a live file. Its record says where this attempt's output began, and how long it is.
    Fd record_;
    std::int64_t start_ = 0;
    std::int64_t written_ = 0;

    // These are for a file that several tasks share.
    Fd spool_;
    fs::path spool_path_;
};

/// Closes a file that has been written. A network file system may report a full disk only now.
void close_written(Fd file, const fs::path& path);

}  // namespace htcgrid::node
