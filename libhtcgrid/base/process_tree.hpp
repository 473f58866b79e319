// The processes of this machine, as /proc shows them.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "libhtcgrid/base/process.hpp"

namespace htcgrid {

/// The machine's processes at one moment.
class ProcessTree {
public:
    ProcessTree();

    [[nodiscard]] std::vector<ProcessStatus> all() const;
    [[nodiscard]] std::vector<ProcessStatus> children(pid_t parent) const;
    [[nodiscard]] std::vector<ProcessStatus> descendants(pid_t ancestor) const;
    void signal_descendants(pid_t ancestor, int signal) const;

private:
    std::unordered_map<pid_t, std::vector<ProcessStatus>> children_;
};

/// The number after `label` in a file of /proc/PID, such as 12 for "RssAnon:  12 kB" in "status".
[[nodiscard]] std::optional<std::int64_t> number_after(std::string_view label, std::string_view text);

/// A file of /proc/PID. It is empty if the process is gone, or if we may not read it.
[[nodiscard]] std::string read_process_file(pid_t pid, std::string_view name);

// Three measures of memory. Each is at most the one before it, and takes longer to read.

/// All pages that are in memory, with those of mapped files.
[[nodiscard]] std::int64_t resident_bytes(std::span<const ProcessStatus> processes);
/// Leaves out the pages of mapped files, which the kernel can drop and read again.
[[nodiscard]] std::int64_t allocated_bytes(std::span<const ProcessStatus> processes);
/// This is like allocated_bytes, but a page that several processes share counts once.
[[nodiscard]] std::int64_t proportional_bytes(std::span<const ProcessStatus> processes);

}  // namespace htcgrid
