#include "cli/display/followed_files.hpp"

#include <fcntl.h>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::cli {
namespace {

constexpr Duration look_interval = std::chrono::milliseconds{200};

std::string file_in(const std::optional<Work>& work, Stream stream) {
    if (!work) return "";
    const std::string& path = stream == Stream::out ? work->stdout_path : work->stderr_path;
    return path.empty() || path.starts_with("/dev/") ? "" : (fs::path{work->directory} / path).native();
}

bool is_in_scratch_directory(const Work& work, Stream stream) {
    const std::string& path = stream == Stream::out ? work.stdout_path : work.stderr_path;
    return !path.starts_with('/') && std::ranges::count(work.outputs, path) > 0;
}

class FileFollower {
public:
    explicit FileFollower(std::string path) : path_{std::move(path)} {}

    [[nodiscard]] const std::string& path() const { return path_; }
    /// Whether a pipe or a file has been given output that the file no longer has.
    [[nodiscard]] bool is_mixed() const { return is_mixed_; }

    void print_more(bool is_expected) {
        const Fd file{::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
        if (!file && is_expected)
            note(fmt::format("htcgrid: cannot follow {}: {}", quote(path_), error_text()));
        if (!file) return;
        // A task that runs again empties its file, which may since have grown past the old end.
        ::lseek(file.get(), offset_ - std::ssize(last_bytes_), SEEK_SET);
        if (read_up_to(file.get(), std::ssize(last_bytes_), path_) != last_bytes_) {
            note(fmt::format("htcgrid: {} has been overwritten, so it is shown again from the beginning",
                             quote(path_)));
            is_mixed_ = is_mixed_ || ::isatty(STDOUT_FILENO) == 0;
            offset_ = ::lseek(file.get(), 0, SEEK_SET);
            last_bytes_.clear();
        }
        for (std::string piece; !(piece = read_up_to(file.get(), mebibyte, path_)).empty();) {
            print(piece);
            offset_ += std::ssize(piece);
            last_bytes_ += piece;
            last_bytes_.erase(0,
                              last_bytes_.size() - std::min<std::size_t>(last_bytes_.size(), 4 * kibibyte));
        }
    }

private:
    std::string path_;
    std::int64_t offset_ = 0;
    std::string last_bytes_;
    bool is_mixed_ = false;
};

void follow_task(api::Gateway& gateway, JobId job, TaskStatus task, FileFollower& file) {
    for (;;) {
        // Before its first start the file may hold what an earlier job wrote.
        if (task.attempts > 0) file.print_more(task.state == TaskState::done);
        if (has_ended(task.state)) return;
        gateway.wait({.jobs = {job}, .timeout = look_interval});
        task = task_status(gateway, job, task.index);
    }
}

}  // namespace

FollowedFile stream_file_of(api::Gateway& gateway, const Target& target, Stream stream) {
    const std::optional<Work> work =
        target.index ? gateway.tasks(target.job, {.from = *target.index, .limit = 1, .with_work = true})
                           .tasks.at(0)
                           .work
                     : gateway.status_with_work(target.job).work;
    return {.path = file_in(work, stream),
            .can_follow = work && gateway.transport().is_local() && !is_in_scratch_directory(*work, stream)};
}

int follow_files(api::Gateway& gateway, const Selection& selection, Stream stream) {
    constexpr int page_size = 100;
    std::optional<FileFollower> file;
    bool is_mixed = false;
    const IndexRange indices = selection.indices();
    for (std::optional<TaskIndex> next = indices.first; next && *next <= indices.last;) {
        const TaskPage page =
            gateway.tasks(selection.job, {.from = *next, .limit = page_size, .with_work = true});
        for (const TaskStatus& task : page.tasks) {
            const std::string path = file_in(task.work, stream);
            if (task.index > indices.last || path.empty()) continue;
            if (!file || file->path() != path) file.emplace(path);
            follow_task(gateway, selection.job, task, *file);
            is_mixed = is_mixed || file->is_mixed();
        }
        next = page.next;
    }
    return is_mixed ? exit_bad_input : exit_success;
}

}  // namespace htcgrid::cli
