#pragma once

#include <span>

#include "launcher/node/task.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::node {

/// Tracks the memory of one task across scans of its processes. Mapped files do not count.
class MemoryUse {
public:
    /// Returns whether the task is over its limit.
    [[nodiscard]] bool measure(const Task& task, std::span<const ProcessStatus> processes);

    /// `largest_process` is the kernel's figure, which misses no brief peak but includes mapped files.
    [[nodiscard]] std::int64_t peak(std::int64_t largest_process) const;

private:
    std::int64_t peak_ = 0;
    std::int64_t most_mapped_ = 0;
    int scans_over_limit_ = 0;
};

}  // namespace htcgrid::node
