#include "launcher/shepherd/reusable_directory.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace htcgrid::node {
namespace {

std::string stamp_of(const fs::path& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) return "";
    // Renaming a directory alters its time of change.
    const timespec changed = S_ISDIR(status.st_mode) ? timespec{} : status.st_ctim;
    return fmt::format("{} {} {} {} {}.{} {}.{}", status.st_ino, status.st_mode, status.st_nlink,
                       status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, changed.tv_sec,
                       changed.tv_nsec);
}

}  // namespace

bool ReusableDirectory::prepare(const fs::path& path, std::string content) {
    is_offered_ = false;
    if (sandbox_ && content == content_ && sandbox_->rename(path)) return true;
    remove();
    sandbox_.emplace(path);
    content_ = std::move(content);
    return false;
}

void ReusableDirectory::offer_for_reuse() {
    const fs::path& root = sandbox().root();
    if (entries_.empty()) {
        entries_.push_back({});
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator{root})
            entries_.push_back({entry.path().lexically_relative(root)});
        // They are backdated, so that a change within the same tick of the clock still shows.
        for (const Entry& entry : entries_)
            fs::last_write_time(root / entry.name,
                                fs::file_time_type::clock::now() - std::chrono::seconds{2});
    }
    for (Entry& entry : entries_) entry.stamp = stamp_of(root / entry.name);
    is_offered_ = true;
}

void ReusableDirectory::finish_task() {
    const auto is_untouched = [&](const Entry& entry) {
        return stamp_of(sandbox().root() / entry.name) == entry.stamp;
    };
    if (exists() && (!std::exchange(is_offered_, false) || !std::ranges::all_of(entries_, is_untouched)))
        remove();
}

void ReusableDirectory::remove() {
    sandbox_.reset();
    entries_.clear();
    is_offered_ = false;
}

}  // namespace htcgrid::node
