#include "libhtcgrid/base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <limits>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid {
namespace {

void make_removable(const fs::path& directory) {
    std::error_code ignored;
    if (!fs::is_directory(fs::symlink_status(directory, ignored))) return;
    fs::permissions(directory, fs::perms::owner_all, ignored);
    for (fs::recursive_directory_iterator entry{directory, ignored}, end; entry != end;
         entry.increment(ignored)) {
        if (fs::is_directory(entry->symlink_status(ignored))) {
            fs::permissions(*entry, fs::perms::owner_all, ignored);
        }
    }
}

}  // namespace

void fail_on_file(std::string_view verb, const fs::path& path, int code) {
    throw FileError{
        {.cause = fmt::format("cannot {} {}: {}", verb, quote(path.native()), error_text(code))}, path, code};
}

Fd open_file(const fs::path& path, int flags, mode_t mode) {
    Fd fd{::open(path.c_str(), flags | O_CLOEXEC, mode)};
    if (!fd) fail_on_file((flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path);
    return fd;
}

std::string read_up_to(int fd, std::int64_t size, const fs::path& path) {
    std::string bytes;
    std::int64_t filled = 0;
    while (filled < size) {
        // Most files are far smaller than `size`, but a piece of a large file is not.
        const std::int64_t room = filled > 0 && size <= mebibyte ? size : std::max(4 * kibibyte, 2 * filled);
        if (filled == std::ssize(bytes)) bytes.resize(std::min(size, room));
        const ssize_t got = ::read(fd, &bytes[filled], bytes.size() - filled);
        if (got == 0) break;
        if (got < 0 && errno != EINTR) fail_on_file("read", path);
        filled += std::max<ssize_t>(got, 0);
    }
    bytes.resize(filled);
    return bytes;
}

std::string read_piece(const fs::path& path, std::int64_t offset, std::int64_t size) {
    const Fd file = open_file(path, O_RDONLY);
    if (::lseek(file.get(), offset, SEEK_SET) < 0) fail_on_file("read", path);
    return read_up_to(file.get(), size, path);
}

std::string read_file(const fs::path& path, std::int64_t limit) {
    std::string content = read_up_to(open_file(path, O_RDONLY).get(), limit + 1, path);
    if (std::ssize(content) <= limit) return content;
    fail(ErrorKind::too_large, "{} is larger than the limit of {}", quote(path.native()), format_size(limit));
}

std::string file_stamp(const fs::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) return "-;";
    return fmt::format("{} {} {}.{};", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                       status.st_ctim.tv_nsec);
}

std::string shared_stamp(int fd) {
    struct stat status{};
    if (::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return "";
    return fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void TemporaryFile::write(std::string_view content) const {
    const Fd file = open_file(path_, O_WRONLY | O_CREAT | O_EXCL);
    ::fchmod(file.get(), 0600);  // The umask may have cleared the owner's bits.
    write_all(file.get(), content, path_);
}

std::optional<std::string> try_read_file(const fs::path& path) {
    const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!file) return std::nullopt;
    try {
        return read_up_to(file.get(), std::numeric_limits<std::int64_t>::max(), path);
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::string last_lines(const fs::path& path, int count) {
    const std::string content = try_read_file(path).value_or("");
    const auto lines = split(trim(content), '\n');
    std::string tail;
    for (auto line = lines.end() - std::min<std::ptrdiff_t>(count, std::ssize(lines)); line != lines.end();
         ++line) {
        tail += (tail.empty() ? "" : "\n") + printable(*line);
    }
    return tail;
}

bool try_write(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(fd, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) return false;
        bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
    return true;
}

void write_all(int fd, std::string_view bytes, const fs::path& path) {
    if (!try_write(fd, bytes)) fail_on_file("write", path);
}

void write_at(int fd, std::int64_t offset, std::string_view bytes, const fs::path& path) {
    if (::lseek(fd, offset, SEEK_SET) < 0) fail_on_file("write", path);
    write_all(fd, bytes, path);
}

void sync_to_disk(int fd, const fs::path& path) {
    if (::fsync(fd) != 0) fail_on_file("write", path);
}

void replace_file(const fs::path& path, std::string_view content, mode_t mode) {
    const fs::path temp_file = fmt::format("{}.{}.new", path.native(), ::getpid());
    const Fd file = open_file(temp_file, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode);
    write_all(file.get(), content, path);
    if (::fsync(file.get()) != 0 || ::rename(temp_file.c_str(), path.c_str()) != 0)
        fail_on_file("write", path);
}

void make_directories(const fs::path& path) {
    std::error_code error;
    if (!path.empty()) fs::create_directories(path, error);
    if (error) fail_on_file("create the directory", path, error.value());
}

void make_private_directory(const fs::path& path) {
    make_directories(path.parent_path());
    if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) fail_on_file("create the directory", path);
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) fail_on_file("examine", path);
    if (status.st_uid != ::geteuid()) refuse("{} belongs to another user", quote(path.native()));
    if (::chmod(path.c_str(), 0700) != 0) fail_on_file("protect", path);
}

void remove_tree(const fs::path& path) noexcept {
    std::error_code error;
    fs::remove_all(path, error);
    if (!error) return;
    make_removable(path);
    fs::remove_all(path, error);
}

DirectoryHandle::DirectoryHandle(const fs::path& directory)
    : fd_{open_file(directory, O_PATH | O_DIRECTORY)} {}

fs::path DirectoryHandle::short_path() const {
    return fmt::format("/proc/self/fd/{}", fd_.get());
}

}  // namespace htcgrid
