#include "libhtcgrid/model/node_version.hpp"

#include <ranges>

#include <fmt/core.h>

namespace htcgrid {
namespace {

constexpr std::string_view version_note = "its files have changed since the submission, to version ";

std::string version_in(const Attempt& attempt, const std::string& submitted) {
    const std::size_t at = attempt.detail.rfind(version_note);
    if (at == std::string::npos) return submitted;
    const std::string rest = attempt.detail.substr(at + version_note.size());
    return rest.substr(0, rest.find_first_of(";, "));
}

}  // namespace

std::string with_version_note(std::string_view detail, std::string_view version) {
    return fmt::format("{}{}{}{}", detail, detail.empty() ? "" : "; ", version_note, version);
}

std::string executed_version(const std::string& submitted, std::span<const Attempt> history) {
    if (history.empty()) return submitted;
    std::string at_end = version_in(history.back(), submitted);
    for (const Attempt& attempt : std::views::reverse(history)) {
        if (!attempt.detail.starts_with(child_job_detail)) continue;
        const std::string at_start = version_in(attempt, submitted);
        // A child job may make some of its own files.
        if (at_start != at_end && !at_start.starts_with(incomplete_version_mark))
            return std::string{mixed_version};
        break;
    }
    return at_end;
}

void clear_descendants(std::vector<bool>& flags, std::span<const Edge> edges) {
    std::vector<std::vector<TaskIndex>> children(flags.size());
    std::vector<TaskIndex> cleared;
    for (const auto& [parent, child] : edges) {
        if (children[parent].empty() && !flags[parent]) cleared.push_back(parent);
        children[parent].push_back(child);
    }
    for (std::size_t next = 0; next < cleared.size(); ++next) {
        for (const TaskIndex child : children[cleared[next]]) {
            if (flags[child]) cleared.push_back(child);
            flags[child] = false;
        }
    }
}

}  // namespace htcgrid
