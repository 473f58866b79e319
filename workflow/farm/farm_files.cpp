#include "workflow/farm/farm_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

/// Locks the output file itself. On a file system without locks the farm runs unlocked.
Fd lock_output(const fs::path& output) {
    Fd file = open_file(output, O_WRONLY | O_CREAT, 0666);
    if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        fail(ErrorKind::conflict, "another farm is writing {}", quote(output.native()));
    return file;
}

/// Unlike file_stamp, this stamp stays the same when the file is moved.
std::string stamp_of_content(const fs::path& path) {
    std::error_code ignored;
    return fmt::format("{} {}", length_of(path),
                       fs::last_write_time(path, ignored).time_since_epoch().count());
}

/// An edit that moves the results shows in this, although the file may be longer than `end` after a crash.
std::string digest_of_tail(const fs::path& path, std::int64_t end) {
    const std::int64_t size = std::min(end, 4 * kibibyte);
    return size == 0 ? "" : sha256(read_piece(path, end - size, size));
}

void rename_file(const fs::path& from, const fs::path& to) {
    if (::rename(from.c_str(), to.c_str()) != 0) fail_on_file("write", to);
}

}  // namespace

std::int64_t length_of(const fs::path& path) {
    std::error_code error;
    const auto size = fs::file_size(path, error);
    return error ? 0 : static_cast<std::int64_t>(size);
}

FileAppender::FileAppender(fs::path path, std::int64_t size)
    : path_{std::move(path)}, file_{open_file(path_, O_WRONLY | O_CREAT | O_APPEND, 0666)}, size_{size} {
    if (length_of(path_) != size && ::ftruncate(file_.get(), size) != 0) fail_on_file("write", path_);
}

void FileAppender::write(std::string_view bytes) {
    constexpr std::int64_t buffer_bytes = 256 * kibibyte;
    size_ += std::ssize(bytes);
    if (std::ssize(unwritten_) + std::ssize(bytes) < buffer_bytes) {
        unwritten_ += bytes;
        return;
    }
    flush();
    write_all(file_.get(), bytes, path_);
    ::sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

void FileAppender::copy(const fs::path& from, std::int64_t first, std::int64_t end) {
    while (first < end) {
        const std::string piece = read_piece(from, first, std::min(end - first, mebibyte));
        if (piece.empty()) refuse("{} has been truncated", quote(from.native()));
        write(piece);
        first += std::ssize(piece);
    }
}

void FileAppender::flush() {
    write_all(file_.get(), unwritten_, path_);
    unwritten_.clear();
}

void FileAppender::sync() {
    flush();
    if (::fdatasync(file_.get()) != 0) fail_on_file("write", path_);
}

void FileAppender::check_untouched() const {
    struct stat ours{};
    struct stat named{};
    if (::fstat(file_.get(), &ours) != 0 || ::stat(path_.c_str(), &named) != 0 ||
        ours.st_ino != named.st_ino || named.st_size + std::ssize(unwritten_) != size_)
        refuse("{} was changed or removed while the farm was writing it", quote(path_.native()));
}

FarmFiles::FarmFiles(fs::path output, const std::string& key) : output_path_{std::move(output)} {
    if (std::error_code ignored;
        output_path_ == "-" || fs::is_other(output_path_, ignored) || fs::is_directory(output_path_, ignored))
        refuse("the output must be a plain file, so that a run can resume, and {} is not one",
               quote(output_path_.native()));
    if (fs::exists(output_path_)) lock_ = lock_output(output_path_);
    const auto text = try_read_file(path(".farm"));
    if (text && (!state_.ParseFromString(*text) || state_.recipe().empty()))
        refuse("{} is not a farm's record of its progress", quote(path(".farm").native()),
               Remedy{"move it away"});
    if (state_.has_next_files()) rename_next_files();
    if (text || key.empty() || !lock_) return;
    if (!state_.ParseFromString(try_read_file(path(".farm-done")).value_or("")) || state_.key() != key)
        state_.Clear();
}

std::optional<std::string> FarmFiles::change_of_output() const {
    if (length_of(output_path_) < state_.mark().output_bytes())
        return "the output has been truncated or removed";
    if (state_.has_ended() && state_.output_stamp() != stamp_of_content(output_path_))
        return "the output has been edited";
    if (!state_.output_tail().empty() &&
        state_.output_tail() != digest_of_tail(output_path_, state_.mark().output_bytes()))
        return "the output has been edited";
    return std::nullopt;
}

void FarmFiles::add_failed_records(std::string_view bytes) {
    if (!failed_) {
        failed_.emplace(is_open() ? path(".failed") : failed_draft_.emplace(path(".failed.next")).path(), 0);
        failed_->write(state_.header().of_input());
    }
    failed_->write(bytes);
}

void FarmFiles::open() {
    if (is_open()) return;
    if (!lock_) lock_ = lock_output(output_path_);
    state_.set_has_ended(false);
    state_.set_is_at_end(false);
    if (!failed_) state_.clear_failed_bytes();
    save();
    ::unlink(path(".farm-done").c_str());
    output_ = std::make_unique<FileAppender>(output_path_, state_.mark().output_bytes());
    failed_ ? rename_file(path(".failed.next"), path(".failed"))
            : static_cast<void>(::unlink(path(".failed").c_str()));
    failed_draft_.reset();
}

void FarmFiles::save() {
    if (output_) output_->sync();
    if (output_) output_->check_untouched();
    if (failed_) failed_->sync();
    if (failed_) state_.set_failed_bytes(failed_->size());
    state_.set_output_tail(
        digest_of_tail(state_.has_next_files() ? path(".next") : output_path_, state_.mark().output_bytes()));
    replace_file(path(".farm"), state_.SerializeAsString());
}

void FarmFiles::replace_by_next_files() {
    const bool was_open = is_open();
    output_.reset();
    failed_.reset();
    fs::permissions(path(".next"), fs::status(output_path_).permissions());
    state_.set_output_stamp(stamp_of_content(path(".next")));
    state_.set_has_next_files(true);
    save();
    rename_next_files();
    if (was_open) output_ = std::make_unique<FileAppender>(output_path_, state_.mark().output_bytes());
    if (was_open && !state_.failures().empty()) failed_.emplace(path(".failed"), length_of(path(".failed")));
}

void FarmFiles::rename_next_files() {
    if (fs::exists(path(".next"))) {
        Fd lock = lock_output(path(".next"));
        rename_file(path(".next"), output_path_);
        lock_ = std::move(lock);
    }
    if (fs::exists(path(".failed.next"))) rename_file(path(".failed.next"), path(".failed"));
    if (state_.failures().empty()) ::unlink(path(".failed").c_str());
    state_.set_has_next_files(false);
    save();
}

void FarmFiles::finish() {
    if (output_) output_->sync();
    if (output_) output_->check_untouched();
    if (is_complete() && state_.key().empty()) {
        ::unlink(path(".farm").c_str());
        return;
    }
    state_.set_output_stamp(stamp_of_content(output_path_));
    state_.set_has_ended(true);
    save();
    if (is_complete()) rename_file(path(".farm"), path(".farm-done"));
}

}  // namespace htcgrid::workflow
