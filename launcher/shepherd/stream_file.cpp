#include "launcher/shepherd/stream_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "launcher/shepherd/shared_file.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::node {
namespace {

/// This much output for a shared file stays in memory. More goes to a spool file.
constexpr std::int64_t max_buffered_output = 16 * kibibyte;
constexpr std::int64_t max_buffered_line = mebibyte;

struct stat status_of(const Fd& file) {
    struct stat status{};
    ::fstat(file.get(), &status);
    return status;
}

Fd open_named(const fs::path& path, StreamMode mode, bool makes_all_directories) {
    // If a directory cannot be made, opening the file gives the cause.
    std::error_code ignored;
    if (makes_all_directories) {
        fs::create_directories(path.parent_path(), ignored);
    } else {
        fs::create_directory(path.parent_path(), ignored);
    }
    // Without O_NONBLOCK a named pipe that nobody reads would hang the slot.
    const int flags = O_WRONLY | O_CREAT | O_NOCTTY | (mode == StreamMode::replace ? O_TRUNC : O_APPEND);
    Fd file = open_file(path, flags | O_NONBLOCK, 0666);
    ::fcntl(file.get(), F_SETFL, flags);
    return file;
}

}  // namespace

void close_written(Fd file, const fs::path& path) {
    if (::close(file.release()) != 0) fail_on_file("write", path);
}

StreamFileWriter::StreamFileWriter(const StreamSpec& spec, const wire::NodeSetup& setup, int attempt)
    : path_{fs::absolute(spec.path)},
      mode_{spec.mode},
      attempt_{attempt},
      scratch_{setup.scratch()},
      file_{open_named(path_, mode_, spec.makes_all_directories)} {
    if (mode_ == StreamMode::replace) return;
    // Nothing can be taken back from a device or a pipe, so it gets the bytes as they come.
    if (!S_ISREG(status_of(file_).st_mode)) {
        mode_ = StreamMode::replace;
        return;
    }
    record_path_ =
        fs::path{setup.record_directory()} / "appends" / sha256(spec.writer + path_.native()).substr(0, 32);
    if (attempt_ > 1) undo_earlier_attempt();
}

fs::path StreamFileWriter::spool_beside(int attempt) const {
    return path_.parent_path() / fmt::format(".htcgrid-{}.{}", record_path_.filename().native(), attempt);
}

void StreamFileWriter::undo_earlier_attempt() {
    if (mode_ == StreamMode::shared) {
        repair_shared_file(path_, record_path_);
        ::unlink(spool_beside(attempt_ - 1).c_str());
        return;
    }
    const std::string record = try_read_file(record_path_).value_or("");
    const auto numbers = split(record, ' ');
    if (numbers.size() != 2) return;
    const auto start = to_integer<std::int64_t>(numbers[0]);
    const auto length = to_integer<std::int64_t>(numbers[1]);
    // If anybody else has added to the file since that attempt began, it is not ours to cut.
    const bool is_ours = start && length && status_of(file_).st_size == *start + *length;
    if (is_ours && ::ftruncate(file_.get(), *start) != 0) fail_on_file("write", path_);
    ::unlink(record_path_.c_str());
}

Fd StreamFileWriter::take_if_pipe() {
    return S_ISFIFO(status_of(file_).st_mode) ? std::move(file_) : Fd{};
}

void StreamFileWriter::write(std::string_view bytes) {
    if (mode_ == StreamMode::replace) return write_all(file_.get(), bytes, path_);
    held_ += bytes;
    has_grown_ = true;
    if (mode_ == StreamMode::live) {
        append_live(std::ssize(held_) > max_buffered_line ? held_.size() : held_.find_last_of("\r\n") + 1);
    } else if (std::ssize(held_) > max_buffered_output) {
        spool_held();
    }
}

void StreamFileWriter::flush_if_quiet() {
    if (!std::exchange(has_grown_, false) && has_unfinished_line()) append_live(held_.size());
}

void StreamFileWriter::append_live(std::size_t size) {
    if (size == 0) return;
    if (written_ == 0) {
        start_ = status_of(file_).st_size;
        // Errors are ignored, since only a later attempt would read the record.
        std::error_code ignored;
        fs::create_directories(record_path_.parent_path(), ignored);
        record_ = Fd{::open(record_path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    }
    write_all(file_.get(), std::string_view{held_}.substr(0, size), path_);
    held_.erase(0, size);
    written_ += static_cast<std::int64_t>(size);
    const std::string record = fmt::format("{} {}", start_, written_);
    if (record_ && ::pwrite(record_.get(), record.data(), record.size(), 0) < 0) record_ = {};
}

void StreamFileWriter::spool_held() {
    if (!spool_) {
        // The spool goes beside the file, since only that disk is known to be meant for so much output.
        spool_path_ = spool_beside(attempt_);
        if (::access(path_.parent_path().c_str(), W_OK) != 0) spool_path_ = scratch_ / spool_path_.filename();
        spool_ = open_file(spool_path_, O_WRONLY | O_CREAT | O_TRUNC);
    }
    write_all(spool_.get(), std::exchange(held_, {}), path_);
}

void StreamFileWriter::finish(wire::FromShepherd& message) {
    const bool has_output = written_ > 0 || spool_ || !held_.empty();
    if (mode_ != StreamMode::replace && (has_output || attempt_ > 1)) {
        wire::PendingOutput& pending = *message.add_pending_outputs();
        pending.set_record(record_path_.native());
        if (mode_ == StreamMode::live) {
            append_live(held_.size());
        } else {
            pending.set_path(path_.native());
            pending.set_spool(spool_path_.native());
            spool_ ? spool_held() : pending.set_data(std::move(held_));
        }
    }
    if (spool_) close_written(std::move(spool_), path_);
    close_written(std::move(file_), path_);
}

}  // namespace htcgrid::node
