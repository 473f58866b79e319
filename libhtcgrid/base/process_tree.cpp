#include "libhtcgrid/base/process_tree.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

std::int64_t allocated_bytes_of(pid_t pid) {
    const std::string status = read_process_file(pid, "status");
    return (number_after("RssAnon:", status).value_or(0) + number_after("RssShmem:", status).value_or(0)) *
           kibibyte;
}

std::int64_t proportional_bytes_of(pid_t pid) {
    const std::string rollup = read_process_file(pid, "smaps_rollup");
    if (const auto anonymous = number_after("Pss_Anon:", rollup))
        return (*anonymous + number_after("Pss_Shmem:", rollup).value_or(0)) * kibibyte;
    // Kernels before 5.3 do not split the figure. Both of these are too high, so the lower is nearer.
    const auto with_files = number_after("Pss:", rollup);
    return with_files ? std::min(*with_files * kibibyte, allocated_bytes_of(pid)) : allocated_bytes_of(pid);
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

std::vector<ProcessStatus> ProcessTree::all() const {
    std::vector<ProcessStatus> found;
    for (const auto& [parent, processes] : children_)
        found.insert(found.end(), processes.begin(), processes.end());
    return found;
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

std::optional<std::int64_t> number_after(std::string_view label, std::string_view text) {
    for (const std::string_view line : split(text, '\n')) {
        if (line.starts_with(label))
            return to_integer<std::int64_t>(split(trim(line.substr(label.size())), ' ').front());
    }
    return std::nullopt;
}

std::string read_process_file(pid_t pid, std::string_view name) {
    return try_read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

std::int64_t resident_bytes(std::span<const ProcessStatus> processes) {
    std::int64_t total = 0;
    for (const ProcessStatus& process : processes) total += process.resident_bytes;
    return total;
}

std::int64_t allocated_bytes(std::span<const ProcessStatus> processes) {
    std::int64_t total = 0;
    for (const ProcessStatus& process : processes) total += allocated_bytes_of(process.pid);
    return total;
}

std::int64_t proportional_bytes(std::span<const ProcessStatus> processes) {
    std::int64_t total = 0;
    for (const ProcessStatus& process : processes) total += proportional_bytes_of(process.pid);
    return total;
}

}  // namespace htcgrid
