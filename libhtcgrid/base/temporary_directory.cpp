#include "libhtcgrid/base/temporary_directory.hpp"

#include <fcntl.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace htcgrid {

TemporaryDirectory::TemporaryDirectory(fs::path root) : root_{std::move(root)} {
    make_private_directory(root_);
}

bool TemporaryDirectory::rename(const fs::path& root) {
    if (::renameat2(AT_FDCWD, root_.c_str(), AT_FDCWD, root.c_str(), RENAME_NOREPLACE) != 0) return false;
    root_ = root;
    return true;
}

std::error_code TemporaryDirectory::copy_in(const fs::path& from, const fs::path& name,
                                            std::optional<fs::perms> permissions) const {
    const fs::path to = name.empty() ? root_ : root_ / name;
    std::error_code error;
    fs::create_directories(to.parent_path(), error);
    if (!error) fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::overwrite_existing, error);
    if (!error && permissions) fs::permissions(to, *permissions, error);
    // The copy is backdated, so that a change within the same tick of the clock still shows.
    if (!error) fs::last_write_time(to, fs::file_time_type::clock::now() - std::chrono::seconds{2}, error);
    return error;
}

TemporaryDirectory::Stamps TemporaryDirectory::stamps() const {
    Stamps all;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator{root_, ignored}) {
        if (entry.is_regular_file(ignored)) all[entry.path().filename()] = file_stamp(entry);
    }
    return all;
}

std::vector<std::string> TemporaryDirectory::with_new_files(std::vector<std::string> names) const {
    Stamps changed;
    std::ranges::set_difference(stamps(), noted_, std::inserter(changed, changed.end()));
    for (const std::string& name : names) changed.erase(name);
    for (const auto& [name, stamp] : changed) names.push_back(name);
    return names;
}

}  // namespace htcgrid
