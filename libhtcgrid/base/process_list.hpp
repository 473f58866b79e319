#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/base/process.hpp"

namespace htcgrid {

/// A directory with a file for each process of this host that needs some service. A process that dies without
/// removing its file no longer counts.
class ProcessList {
public:
    explicit ProcessList(fs::path directory) : directory_{std::move(directory)} {}

    /// `note` is one line, which says what that process needs.
    void add(pid_t pid, std::string_view note = {}) const;
    /// Returns whether the process was on the list.
    bool remove(pid_t pid) const;  // NOLINT(*-use-nodiscard): most callers need not know
    /// Returns the note of each process that is alive, in sorted order.
    [[nodiscard]] std::vector<std::string> notes() const;
    [[nodiscard]] bool is_empty() const { return notes().empty(); }

private:
    [[nodiscard]] fs::path file_of(pid_t pid) const;

    fs::path directory_;
};

}  // namespace htcgrid
