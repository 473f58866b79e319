// File operations that throw an Error naming the path and the cause.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <htcgrid/error.hpp>

#include "libhtcgrid/base/fd.hpp"

namespace htcgrid {

namespace fs = std::filesystem;

/// An error that is about one file or directory.
class FileError : public Error {
public:
    FileError(ErrorText text, const fs::path& path, int number)
        : Error{ErrorKind::invalid, std::move(text)},
          path_{std::make_shared<fs::path>(path)},
          number_{number} {}

    [[nodiscard]] const fs::path& path() const { return *path_; }
    /// Returns the value of errno.
    [[nodiscard]] int number() const { return number_; }

private:
    std::shared_ptr<const fs::path> path_;  // An exception must be copied without throwing.
    int number_;
};

/// Throws a FileError that reads "cannot VERB 'PATH': CAUSE".
[[noreturn]] void fail_on_file(std::string_view verb, const fs::path& path, int code = errno);

/// The descriptor is always close-on-exec.
[[nodiscard]] Fd open_file(const fs::path& path, int flags, mode_t mode = 0600);

/// Reads until it has `size` bytes or the file ends. `path` is for messages.
[[nodiscard]] std::string read_up_to(int fd, std::int64_t size, const fs::path& path);

[[nodiscard]] std::string read_piece(const fs::path& path, std::int64_t offset, std::int64_t size);

/// Throws if it cannot be read, or is larger than `limit`.
[[nodiscard]] std::string read_file(const fs::path& path, std::int64_t limit);

/// Text that differs whenever the file has been changed, replaced, made or removed.
[[nodiscard]] std::string file_stamp(const fs::path& path);

/// The size of an open file and its time of modification. Unlike `file_stamp`, it is the same on every host
/// that shares the file. It is empty for anything but a regular file.
[[nodiscard]] std::string shared_stamp(int fd);

/// Returns nothing if the file cannot be read.
[[nodiscard]] std::optional<std::string> try_read_file(const fs::path& path);

/// The end of a log, or "" if there is none.
[[nodiscard]] std::string last_lines(const fs::path& path, int count);

/// Returns false on failure, with errno set.
[[nodiscard]] bool try_write(int fd, std::string_view bytes);
void write_all(int fd, std::string_view bytes, const fs::path& path);

void write_at(int fd, std::int64_t offset, std::string_view bytes, const fs::path& path);

/// Waits until the file's content, or the directory's entries, are durable.
void sync_to_disk(int fd, const fs::path& path);

/// Replaces the file atomically and durably. By default only the owner can read it.
void replace_file(const fs::path& path, std::string_view content, mode_t mode = 0600);

/// Creates the directory and its parents. Does nothing if it exists.
void make_directories(const fs::path& path);

/// Creates the directory if necessary, checks that this user owns it, and closes it to everybody else.
void make_private_directory(const fs::path& path);

/// Removes as much of the tree as it can, including read-only directories.
void remove_tree(const fs::path& path) noexcept;

/// Removes the file at this path when the object is destroyed.
class TemporaryFile {
public:
    explicit TemporaryFile(fs::path path) : path_{std::move(path)} {}
    TemporaryFile(const TemporaryFile&) = delete;
    TemporaryFile& operator=(const TemporaryFile&) = delete;
    ~TemporaryFile() { ::unlink(path_.c_str()); }

    [[nodiscard]] const fs::path& path() const { return path_; }
    /// Creates the file, which only its owner can read.
    void write(std::string_view content) const;

private:
    fs::path path_;
};

/// Gives a directory a short path, however long its real one is. A socket's path may have only 107 bytes.
class DirectoryHandle {
public:
    explicit DirectoryHandle(const fs::path& directory);
    /// The path is valid only in this process, and while the handle lives.
    [[nodiscard]] fs::path short_path() const;

private:
    Fd fd_;
};

}  // namespace htcgrid
