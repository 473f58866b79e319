#include "libhtcgrid/client/transfer.hpp"

#include <fcntl.h>

#include <fmt/format.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/output_placer.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::api {
namespace {

void check_size(std::int64_t size, const fs::path& path) {
    if (size <= limits::file_bytes) return;
    fail(ErrorKind::too_large, "{} is larger than the limit of {} a file", quote(path.native()),
         format_size(limits::file_bytes), Remedy{"keep it on a shared file system"});
}

fs::path make_temp_name(const fs::path& path) {
    make_directories(path.parent_path());
    return path.parent_path() / (".htcgrid-" + random_token());
}

/// Downloads the file to `temp_file`. `path` is used only in messages.
void download_to_temp(Gateway& gateway, JobId job, const OutputFile& file, const fs::path& temp_file,
                      const fs::path& path) {
    Fd out{::open(temp_file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file.executable ? 0777 : 0666)};
    if (!out) fail_on_file("write", path);
    for (std::int64_t offset = 0; offset < file.size;) {
        const std::string piece = gateway.output_piece(job, file, offset);
        if (piece.empty()) fail(ErrorKind::internal, "the store holds only part of {}", quote(file.name));
        write_all(out.get(), piece, path);
        // The disk can store a large file's pieces while the next ones arrive.
        if (file.size > limits::file_piece_bytes)
            ::sync_file_range(out.get(), offset, std::ssize(piece), SYNC_FILE_RANGE_WRITE);
        offset += std::ssize(piece);
    }
    // A network file system may report a full disk only now.
    if (::close(out.release()) != 0) fail_on_file("write", path);
}

/// Writes the files of one job, and remembers those that did not arrive under their own names.
class FileFetcher {
public:
    FileFetcher(Gateway& gateway, const Target& target)
        : gateway_{gateway}, target_{target}, placer_{gateway, target.job} {}

    /// Returns whether the user now has the file.
    bool fetch(const OutputFile& file, const fs::path& directory) {
        try {
            download(file, directory);
            return true;
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::not_found) {
                add_problem(error.kind(), fmt::format("cannot fetch {}: {}", quote(file.name), error.what()));
                return false;
            }
            if (error.kind() != ErrorKind::invalid) throw;
            add_problem(error.kind(), fmt::format("{}. The file is kept: try 'htcgrid fetch {} --to DIR'",
                                                  error.what(), to_string(target_)));
            return false;
        }
    }

    void throw_problems() const {
        if (problems_.empty()) return;
        const std::int64_t others = problem_count_ - std::ssize(problems_);
        fail(kind_, "{}{}", fmt::join(problems_, "\n"),
             others == 0 ? ""
                         : fmt::format("\nThere is a problem with {} too", count_of(others, "other file")));
    }

private:
    void download(const OutputFile& file, const fs::path& directory) {
        if (!stays_inside(file.name))
            refuse("the gateway names an output outside the directory: {}", quote(file.name));
        fs::path path = directory / file.name;
        // What a failed task left may be half written, and must not replace a good file.
        if (std::error_code ignored; !file.succeeded && fs::exists(path, ignored)) path += ".failed";
        const TemporaryFile temp_file{make_temp_name(path)};
        download_to_temp(gateway_, target_.job, file, temp_file.path(), path);
        const fs::path name = placer_.place(temp_file.path(), file, path);
        if (name == path) return;
        const char* const cause =
            placer_.is_from_this_job(path) ? "an output of another task of" : "newer than";
        add_problem(ErrorKind::conflict,
                    fmt::format("{} is {} job {}, and is left as it is. The output of {} is in {}",
                                quote(path.native()), cause, number(target_.job),
                                describe({target_.job, file.index}), quote(name.native())));
    }

    void add_problem(ErrorKind kind, std::string problem) {
        constexpr int max_reported = 5;
        if (++problem_count_ == 1) kind_ = kind;
        if (problem_count_ <= max_reported) problems_.push_back(std::move(problem));
    }

    Gateway& gateway_;
    Target target_;
    OutputPlacer placer_;
    ErrorKind kind_ = ErrorKind::invalid;
    std::vector<std::string> problems_;
    std::int64_t problem_count_ = 0;
};

}  // namespace

void download_file(Gateway& gateway, JobId job, const OutputFile& file, const fs::path& path) {
    const TemporaryFile temp_file{make_temp_name(path)};
    download_to_temp(gateway, job, file, temp_file.path(), path);
    if (::rename(temp_file.path().c_str(), path.c_str()) != 0) fail_on_file("write", path);
}

std::string upload_pieces(Gateway& gateway, const std::function<std::string(std::int64_t)>& piece_at,
                          const fs::path& path) {
    Sha256 hash;
    std::int64_t size = 0;
    for (bool is_complete = false; !is_complete;) {
        const std::string piece = piece_at(size);
        check_size(size += std::ssize(piece), path);
        hash.add(piece);
        is_complete = std::ssize(piece) < limits::file_piece_bytes;
    }
    std::string digest = hash.finish();
    if (gateway.offer_file(digest)) return digest;
    for (std::int64_t offset = 0; offset == 0 || offset < size; offset += limits::file_piece_bytes)
        gateway.put_piece(digest, size, offset, std::string_view{piece_at(offset)}.substr(0, size - offset));
    return digest;
}

std::string upload_file(Gateway& gateway, const fs::path& path) {
    Fd file = path == "-" ? Fd{::dup(STDIN_FILENO)} : open_file(path, O_RDONLY);
    if (std::error_code ignored; fs::is_regular_file(path, ignored)) {
        check_size(static_cast<std::int64_t>(fs::file_size(path, ignored)), path);
    }
    const std::int64_t start = ::lseek(file.get(), 0, SEEK_CUR);
    if (start < 0) {
        // The digest is sent before the content, so input that cannot be read twice is copied to a file.
        const TemporaryFile copy{fs::temp_directory_path() / ("htcgrid-" + random_token())};
        const Fd pipe = std::exchange(file, open_file(copy.path(), O_RDWR | O_CREAT | O_EXCL));
        ::unlink(copy.path().c_str());
        std::int64_t size = 0;
        for (std::string piece; !(piece = read_up_to(pipe.get(), limits::file_piece_bytes, path)).empty();) {
            check_size(size += std::ssize(piece), path);
            write_all(file.get(), piece, copy.path());
        }
    }
    const auto piece_at = [&](std::int64_t offset) {
        ::lseek(file.get(), std::max<std::int64_t>(start, 0) + offset, SEEK_SET);
        return read_up_to(file.get(), limits::file_piece_bytes, path);
    };
    return upload_pieces(gateway, piece_at, path);
}

std::int64_t fetch_files(Gateway& gateway, const Target& target, const FetchOptions& options) {
    FileList page = gateway.output_files(target, {}, options.undelivered);
    if (page.files.empty()) return 0;
    const fs::path directory =
        options.directory.value_or(gateway.transport().is_local() ? page.directory : ".");
    FileFetcher fetcher{gateway, target};
    std::int64_t count = 0;
    for (; !page.files.empty(); page = gateway.output_files(target, page.files.back(), options.undelivered)) {
        FileList written;
        for (const OutputFile& file : page.files) {
            if (fetcher.fetch(file, directory)) written.files.push_back(file);
        }
        gateway.mark_delivered(target.job, written);
        count += std::ssize(written.files);
    }
    fetcher.throw_problems();
    return count;
}

bool has_unfetched_files(Gateway& gateway, const Target& target) {
    return !gateway.output_files(target, {}, true).files.empty();
}

std::int64_t purge(Gateway& gateway, const Target& target) {
    const Affected purged = gateway.act(target, "purge");
    for (const Overflow& overflow : purged.overflow) {
        const fs::path path = overflow.path;
        const bool is_ours = path.is_absolute() &&
                             path.filename().native().starts_with(std::to_string(number(target.job)) + ".");
        if (overflow.host == host_name() && is_ours) ::unlink(path.c_str());
    }
    return purged.tasks;
}

}  // namespace htcgrid::api
