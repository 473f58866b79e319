#include "libhtcgrid/client/output_placer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>

#include <fmt/core.h>

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::api {
namespace {

using namespace std::chrono_literals;

constexpr const char* origin_attribute = "user.htcgrid.origin";

/// The task that a file came from. Unlike a job's number, the time of its submission means the same at any
/// gateway.
struct FileOrigin {
    Timestamp submitted;
    TaskIndex index = 0;
};

Timestamp modification_time(const fs::path& path) {
    return std::chrono::floor<Duration>(std::chrono::file_clock::to_sys(fs::last_write_time(path)));
}

/// The file's time is part of the record, so that any change to the file makes the record void.
bool record_origin(const fs::path& path, const FileOrigin& origin) {
    const std::string text = fmt::format("{} {} {}", origin.submitted.time_since_epoch().count(),
                                         origin.index, modification_time(path).time_since_epoch().count());
    return ::setxattr(path.c_str(), origin_attribute, text.data(), text.size(), 0) == 0;
}

std::optional<FileOrigin> read_origin(const fs::path& path) {
    std::array<char, 100> text{};
    const ssize_t size = ::getxattr(path.c_str(), origin_attribute, text.data(), text.size());
    if (size <= 0) return std::nullopt;
    const auto words = split(std::string_view{text.data(), static_cast<std::size_t>(size)}, ' ');
    if (words.size() != 3) return std::nullopt;
    const auto submitted = to_integer<std::int64_t>(words[0]);
    const auto index = to_integer<TaskIndex>(words[1]);
    const bool is_unchanged =
        to_integer<std::int64_t>(words[2]) == modification_time(path).time_since_epoch().count();
    if (!submitted || !index || !is_unchanged) return std::nullopt;
    return FileOrigin{Timestamp{Duration{*submitted}}, *index};
}

bool have_same_content(const fs::path& one, const fs::path& other) {
    if (!fs::is_regular_file(one) || fs::file_size(one) != fs::file_size(other)) return false;
    for (std::int64_t offset = 0;; offset += mebibyte) {
        const std::string piece = read_piece(one, offset, mebibyte);
        if (piece != read_piece(other, offset, mebibyte)) return false;
        if (piece.empty()) return true;
    }
}

}  // namespace

OutputPlacer::OutputPlacer(Gateway& gateway, JobId job)
    : gateway_{gateway}, job_{job}, submitted_{gateway.status(job).submitted} {}

fs::path OutputPlacer::place(const fs::path& temp_file, const OutputFile& file, const fs::path& path) {
    fs::path name = path;
    try {
        if (holds_newer_file(path, temp_file, file.index)) {
            // The same bytes are there already, and the file must go on counting as newer.
            if (have_same_content(path, temp_file)) return path;
            while (fs::exists(name) && !have_same_content(name, temp_file))
                name += "." + to_string({job_, file.index});
        }
        if (!record_origin(temp_file, {submitted_, file.index}) && !file.succeeded) {
            // Without the record, only an early time lets the output of a retry replace this one.
            fs::last_write_time(temp_file,
                                std::chrono::file_clock::from_sys(submit_time_on_clock_of(temp_file) - 2s));
        }
        fs::rename(temp_file, name);
    } catch (const fs::filesystem_error& error) {
        fail_on_file("write", name, error.code().value());
    }
    return name;
}

bool OutputPlacer::is_from_this_job(const fs::path& path) const {
    const auto origin = read_origin(path);
    return origin && origin->submitted == submitted_;
}

bool OutputPlacer::holds_newer_file(const fs::path& path, const fs::path& temp_file, TaskIndex index) {
    if (!fs::is_regular_file(path)) return false;
    if (const auto origin = read_origin(path))
        return origin->submitted == submitted_ ? origin->index != index : origin->submitted > submitted_;
    return modification_time(path) > submit_time_on_clock_of(temp_file);
}

/// The gateway, this machine and a file server each have a clock of their own, so only ages can be compared.
Timestamp OutputPlacer::submit_time_on_clock_of(const fs::path& temp_file) {
    if (!gateway_lag_) {
        const std::optional<Timestamp> there =
            gateway_.transport().is_local() ? std::nullopt : std::optional{gateway_.load().at};
        gateway_lag_ = there ? time_now() - *there : Duration{};
    }
    const Duration age = time_now() - *gateway_lag_ - submitted_;
    if (::utimensat(AT_FDCWD, temp_file.c_str(), nullptr, 0) != 0) fail_on_file("write", temp_file);
    const Timestamp now = modification_time(temp_file);
    // A file's time lags by up to one tick of the kernel's clock, and some file systems keep only seconds.
    const bool has_only_seconds = now == std::chrono::floor<std::chrono::seconds>(now);
    return now - age + (has_only_seconds ? 1000ms : 10ms);
}

}  // namespace htcgrid::api
