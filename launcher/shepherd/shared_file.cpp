#include "launcher/shepherd/shared_file.hpp"

#include <fcntl.h>

#include <list>
#include <thread>

#include "launcher/shepherd/stream_file.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::node {
namespace {

/// Returns an empty string at the end of the output.
std::string piece_of(const wire::PendingOutput& output, std::int64_t offset) {
    if (!output.spool().empty()) return read_piece(output.spool(), offset, mebibyte);
    return offset < std::ssize(output.data()) ? output.data().substr(offset) : "";
}

/// Returns false on a file system that has no locks, or if the lock's holder is not writing. Closing the file
/// releases the lock.
bool lock_whole(const Fd& file) {
    constexpr std::chrono::seconds timeout{10};
    flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
    off_t size = -1;
    for (Clock::time_point last_growth; ::fcntl(file.get(), F_OFD_SETLK, &whole) != 0;) {
        if (errno != EAGAIN && errno != EACCES) return false;
        if (const off_t now = ::lseek(file.get(), 0, SEEK_END); std::exchange(size, now) != now)
            last_growth = Clock::now();
        if (Clock::now() - last_growth > timeout) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds{2});
    }
    return true;
}

/// Returns the file in which the holder of the lock notes its current append.
fs::path note_for(const fs::path& path, const fs::path& record) {
    return record.parent_path() / sha256(path.native());
}

/// Whether all that the file holds after the noted offset is the beginning of that output.
bool ends_with_start_of(const wire::PendingOutput& noted, std::int64_t size) {
    for (std::int64_t at = noted.offset(); at < size;) {
        const std::string expected = piece_of(noted, at - noted.offset());
        const std::string found = read_piece(noted.path(), at, std::ssize(expected));
        if (found.empty() || !expected.starts_with(found)) return false;
        at += std::ssize(found);
    }
    return size > noted.offset();
}

void undo_unfinished_append(const Fd& file, const fs::path& note) {
    const auto text = try_read_file(note);
    wire::PendingOutput noted;
    if (!text || !noted.ParseFromString(*text)) return;
    const bool can_compare = ::access(noted.path().c_str(), R_OK) == 0 &&
                             (noted.spool().empty() || ::access(noted.spool().c_str(), R_OK) == 0);
    if (!can_compare || !ends_with_start_of(noted, ::lseek(file.get(), 0, SEEK_END))) return;
    if (::ftruncate(file.get(), noted.offset()) != 0) fail_on_file("write", noted.path());
}

/// Errors are ignored, since the note is needed only after a crash.
void write_note(const fs::path& note, const wire::PendingOutput& output) {
    std::error_code ignored;
    fs::create_directories(note.parent_path(), ignored);
    const Fd file{::open(note.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    if (file) static_cast<void>(try_write(file.get(), output.SerializeAsString()));
}

void copy_to(const Fd& file, const wire::PendingOutput& output) {
    std::int64_t offset = 0;
    for (std::string piece; !(piece = piece_of(output, offset)).empty(); offset += std::ssize(piece))
        write_all(file.get(), piece, output.path());
    // A copy of the descriptor is closed, so that a late error shows while we still have the lock.
    close_written(Fd{::dup(file.get())}, output.path());
}

void append_whole(wire::PendingOutput output, bool has_succeeded) {
    const fs::path record = output.record();
    const Fd file = open_file(output.path(), O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY, 0666);
    const bool is_locked = lock_whole(file);
    // Without a lock a note may be that of an append that is still going on, so each task keeps its own.
    const fs::path note = is_locked ? note_for(output.path(), record) : fs::path{output.record() + ".new"};
    if (is_locked) undo_unfinished_append(file, note);
    if (::access(record.c_str(), F_OK) == 0) return;

    output.set_offset(::lseek(file.get(), 0, SEEK_END));
    write_note(note, output);
    const TemporaryFile passing_note{note};
    try {
        copy_to(file, output);
    } catch (const Error&) {
        if (is_locked && ::ftruncate(file.get(), output.offset()) != 0) fail_on_file("write", output.path());
        throw;
    }
    if (has_succeeded) static_cast<void>(::rename(note.c_str(), record.c_str()));
}

}  // namespace

void repair_shared_file(const fs::path& path, const fs::path& record) {
    const Fd file = open_file(path, O_WRONLY | O_APPEND | O_NOCTTY);
    if (!lock_whole(file)) return;
    const TemporaryFile note{note_for(path, record)};
    undo_unfinished_append(file, note.path());
}

void execute_file_order(const wire::FileOrder& order) {
    std::list<TemporaryFile> spools;
    for (const wire::PendingOutput& output : order.outputs()) spools.emplace_back(output.spool());
    for (const wire::PendingOutput& output : order.outputs()) {
        if (order.step() == wire::FileOrder::REMOVE_RECORDS) {
            ::unlink(output.record().c_str());
        } else if (order.step() != wire::FileOrder::DISCARD && !output.path().empty()) {
            append_whole(output, order.step() == wire::FileOrder::APPEND);
        }
    }
}

}  // namespace htcgrid::node
