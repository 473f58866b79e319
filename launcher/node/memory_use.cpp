#include "launcher/node/memory_use.hpp"

#include <algorithm>

#include "libhtcgrid/base/process_tree.hpp"

namespace htcgrid::node {

bool MemoryUse::measure(const Task& task, std::span<const ProcessStatus> processes) {
    const std::int64_t limit = task.memory_limit();
    const auto is_over = [&](std::int64_t bytes) { return limit > 0 && bytes > limit; };
    const auto matters = [&](std::int64_t bytes) { return bytes > peak_ || is_over(bytes); };

    std::int64_t used = resident_bytes(processes);
    if (matters(used)) {
        const std::int64_t resident = std::exchange(used, allocated_bytes(processes));
        // A process that has just exited shows no memory at all.
        if (used > 0) most_mapped_ = std::max(most_mapped_, resident - used);
    }
    // The launcher cannot see what a guest's processes share, so the guest has to confirm their sum.
    const bool is_exact = processes.size() == 1 || task.guest.empty();
    if (processes.size() > 1 && is_exact && matters(used)) used = proportional_bytes(processes);
    if (is_exact) peak_ = std::max(peak_, used);
    scans_over_limit_ = is_over(used) ? scans_over_limit_ + 1 : 0;
    // Between vfork and exec two processes each show the same memory, so a second scan must agree.
    return scans_over_limit_ > (processes.size() > 1 ? 1 : 0);
}

std::int64_t MemoryUse::peak(std::int64_t largest_process) const {
    return std::max(peak_, largest_process - most_mapped_);
}

}  // namespace htcgrid::node
