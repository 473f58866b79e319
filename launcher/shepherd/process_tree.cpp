#include "launcher/shepherd/process_tree.hpp"

#include <fmt/core.h>

#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"

namespace htcgrid::node {
namespace {

std::optional<std::int64_t> proportional_bytes_of(pid_t pid) {
    const std::string rollup = try_read_file(fmt::format("/proc/{}/smaps_rollup", pid)).value_or("");
    for (const std::string_view line : split(rollup, '\n')) {
        if (!line.starts_with("Pss:")) continue;
        const auto size = to_integer<std::int64_t>(split(trim(line.substr(4)), ' ').front());
        if (size) return *size * kibibyte;
    }
    return std::nullopt;
}

}  // namespace

ProcessTree::ProcessTree() {
    std::error_code ignored;
    for (fs::directory_iterator entry{"/proc", ignored}, end; entry != end; entry.increment(ignored)) {
        const auto pid = to_integer<pid_t>(entry->path().filename().native());
        if (const auto status = pid ? process_status(*pid) : std::nullopt)
            children_[status->parent].push_back(*status);
    }
}

std::vector<ProcessStatus> ProcessTree::children(pid_t parent) const {
    const auto found = children_.find(parent);
    return found == children_.end() ? std::vector<ProcessStatus>{} : found->second;
}

std::vector<ProcessStatus> ProcessTree::descendants(pid_t ancestor) const {
    std::vector<ProcessStatus> found = children(ancestor);
    for (std::size_t next = 0; next < found.size(); ++next) {
        const std::vector<ProcessStatus> more = children(found[next].pid);
        found.insert(found.end(), more.begin(), more.end());
    }
    return found;
}

void ProcessTree::signal_descendants(pid_t ancestor, int signal) const {
    for (const ProcessStatus& process : descendants(ancestor)) ::kill(process.pid, signal);
}

std::int64_t resident_bytes(std::span<const ProcessStatus> processes) {
    std::int64_t total = 0;
    for (const ProcessStatus& process : processes) total += process.resident_bytes;
    return total;
}

std::int64_t proportional_bytes(std::span<const ProcessStatus> processes) {
    std::int64_t total = 0;
    for (const ProcessStatus& process : processes) {
        if (const auto share = proportional_bytes_of(process.pid)) {
            total += *share;
        } else if (const auto now = process_status(process.pid)) {
            total += now->resident_bytes;
        }
    }
    return total;
}

}  // namespace htcgrid::node
