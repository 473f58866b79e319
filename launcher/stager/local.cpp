#include "launcher/stager/local.hpp"

#include <fcntl.h>

#include <vector>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::stager {
namespace {

bool is_within(const fs::path& path, const fs::path& directory) {
    const fs::path relative = fs::weakly_canonical(path).lexically_relative(fs::weakly_canonical(directory));
    return !relative.empty() && *relative.begin() != "..";
}

void flush(const fs::path& path) {
    // Some file systems cannot fsync, and some directories may be written but not read.
    const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (file && ::fsync(file.get()) != 0 && errno != EINVAL) fail_on_file("write", path);
}

void copy_entry(const fs::path& from, const fs::path& to, std::vector<std::string>& problems) {
    try {
        if (fs::is_symlink(from)) {
            if (!fs::is_directory(fs::symlink_status(to))) fs::remove(to);
            fs::copy_symlink(from, to);
        } else if (fs::is_directory(from)) {
            make_directories(to);
            for (const fs::path& entry : fs::directory_iterator{from})
                copy_entry(entry, to / entry.filename(), problems);
        } else if (!fs::is_other(from)) {  // A pipe or a socket holds nothing.
            place_file(to, false, [&](const fs::path& draft) { stager::copy_file(from, draft); });
        }
    } catch (const std::exception& error) {
        problems.push_back(printable(error.what()));
    }
}

}  // namespace

void place_file(const fs::path& path, bool executable, const std::function<void(const fs::path&)>& write) {
    const fs::path target = fs::weakly_canonical(path);
    if (target == "/dev/null") return;
    if (fs::is_other(target))
        refuse("{} is a device, a pipe or a socket", quote(path.native()), Remedy{"name a plain file"});
    make_directories(target.parent_path());
    const TemporaryFile draft{target.parent_path() / (".htcgrid-" + random_token())};
    write(draft.path());
    if (executable) fs::permissions(draft.path(), fs::perms::owner_exec, fs::perm_options::add);
    flush(draft.path());
    if (::rename(draft.path().c_str(), target.c_str()) != 0) fail_on_file("write", path);
    flush(target.parent_path());
}

void copy_file(const fs::path& from, const fs::path& to) {
    if (::access(from.c_str(), R_OK) != 0) fail_on_file("read", from);
    if (fs::is_directory(from)) refuse("it is a directory", Remedy{"end both URLs with /"});
    if (std::error_code error; !fs::copy_file(from, to, fs::copy_options::overwrite_existing, error))
        refuse("{}", error.message());
}

void copy_tree(const fs::path& from, const fs::path& to) {
    if (!fs::is_directory(from)) refuse("there is no such directory");
    if (is_within(to, from)) refuse("a directory cannot be copied into itself");
    std::vector<std::string> problems;
    copy_entry(fs::canonical(from), to, problems);
    if (!problems.empty())
        refuse("{}{}", problems.front(),
               problems.size() > 1 ? fmt::format(", and {} more", problems.size() - 1) : "");
}

void refuse_if_contains_home(const fs::path& directory) {
    if (is_within(account_of(::geteuid()).home, directory)) refuse("that would delete the home directory");
}

void remove_path(const fs::path& path) {
    fs::path entry = path;
    while (entry.has_relative_path() && (!entry.has_filename() || entry.filename() == "."))
        entry = entry.parent_path();
    std::error_code error;
    const fs::file_status status = fs::symlink_status(entry, error);
    if (fs::is_character_file(status) || fs::is_block_file(status)) return;
    if (fs::is_directory(status)) {
        refuse_if_contains_home(entry);
        if (path.has_filename() && !fs::is_empty(entry))
            refuse("it is a directory with files in it", Remedy{"end the URL with /"});
    }
    fs::remove_all(entry, error);
    if (error) refuse("{}", error.message());
}

}  // namespace htcgrid::stager
