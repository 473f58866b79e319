#include "launcher/shepherd/reusable_directory.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::node {
ReusableDirectory::Stamp ReusableDirectory::stamp_of(const std::string& name) {
    struct stat status{};
    if (::lstat((current().root().native() + name).c_str(), &status) != 0) return {};
    // Renaming a directory alters its time of change.
    const timespec changed = S_ISDIR(status.st_mode) ? timespec{} : status.st_ctim;
    return {static_cast<std::int64_t>(status.st_ino),
            status.st_mode,
            static_cast<std::int64_t>(status.st_nlink),
            status.st_size,
            status.st_mtim.tv_sec,
            status.st_mtim.tv_nsec,
            changed.tv_sec,
            changed.tv_nsec};
}

bool ReusableDirectory::prepare(const fs::path& path, std::string content) {
    is_offered_ = false;
    const bool is_renamed = std::exchange(has_unused_name_, false) && current().root() == path;
    if (current_ && content == content_ && (is_renamed || current_->rename(path))) return true;
    remove();
    current_.emplace(path);
    content_ = std::move(content);
    return false;
}

void ReusableDirectory::rename_in_advance(const fs::path& path) {
    has_unused_name_ = current().rename(path);
}

void ReusableDirectory::write_file(const std::string& name, std::string text) {
    if (const auto first = first_texts_.find(name); first != first_texts_.end() && first->second == text)
        return;
    const fs::path path = current().root() / name;
    // Emptying an existing file first would make some file systems write it to disk at once.
    const Fd file = open_file(path, O_WRONLY | O_CREAT);
    write_all(file.get(), text, path);
    if (::lseek(file.get(), 0, SEEK_END) > std::ssize(text) && ::ftruncate(file.get(), std::ssize(text)) != 0)
        fail_on_file("write", path);
    if (stamps_.empty()) {
        first_texts_[name] = std::move(text);
        return;
    }
    // The file is no longer backdated, so a task's change to it might not show, and it is written each time.
    first_texts_.erase(name);
    stamps_["/" + name] = stamp_of("/" + name);
}

void ReusableDirectory::offer_for_reuse() {
    is_offered_ = true;
    if (!stamps_.empty()) return;
    const fs::path& root = current().root();
    std::vector<fs::path> paths{fs::recursive_directory_iterator{root}, fs::recursive_directory_iterator{}};
    paths.push_back(root);
    for (const fs::path& path : paths) {
        // It is backdated, so that a change within the same tick of the clock still shows.
        fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::seconds{2});
        const std::string name = path.native().substr(root.native().size());
        stamps_[name] = stamp_of(name);
    }
}

void ReusableDirectory::finish_task() {
    const auto is_untouched = [&](const auto& entry) { return stamp_of(entry.first) == entry.second; };
    if (exists() && (!std::exchange(is_offered_, false) || !std::ranges::all_of(stamps_, is_untouched)))
        remove();
}

void ReusableDirectory::remove() {
    current_.reset();
    stamps_.clear();
    first_texts_.clear();
    is_offered_ = has_unused_name_ = false;
}

}  // namespace htcgrid::node
