#include "libhtcgrid/base/process_list.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

/// The file is named by the whole identity, so that a process on another host never has the same name.
fs::path ProcessList::file_of(pid_t pid) const {
    return directory_ / process_identity(pid);
}

void ProcessList::add(pid_t pid, std::string_view note) const {
    make_private_directory(directory_);
    replace_file(file_of(pid), note);
}

bool ProcessList::remove(pid_t pid) const {
    return ::unlink(file_of(pid).c_str()) == 0;
}

std::vector<std::string> ProcessList::notes() const {
    std::vector<std::string> notes;
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator{directory_, ignored}) {
        if (!find_live_process(entry.path().filename().native())) continue;
        if (auto note = try_read_file(entry)) notes.push_back(std::move(*note));
    }
    std::ranges::sort(notes);
    return notes;
}

}  // namespace htcgrid
