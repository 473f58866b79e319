#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "libhtcgrid/system/process.hpp"

namespace htcgrid::node {

/// The machine's processes at one moment, from /proc.
class ProcessTree {
public:
    ProcessTree();

    [[nodiscard]] std::vector<ProcessStatus> children(pid_t parent) const;
    [[nodiscard]] std::vector<ProcessStatus> descendants(pid_t ancestor) const;
    void signal_descendants(pid_t ancestor, int signal) const;

private:
    std::unordered_map<pid_t, std::vector<ProcessStatus>> children_;
};

[[nodiscard]] std::int64_t resident_bytes(std::span<const ProcessStatus> processes);

/// Like resident_bytes, but a page that several of them share counts once. Slower.
[[nodiscard]] std::int64_t proportional_bytes(std::span<const ProcessStatus> processes);

}  // namespace htcgrid::node
