#include "libhtcgrid/model/node_version.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace htcgrid {
namespace {

std::string version_in(const Attempt& attempt, const std::string& submitted) {
    return attempt.version.empty() ? submitted : attempt.version;
}

}  // namespace

TaskStatus with_joined_attempts(TaskStatus task) {
    if (!task.child_job) return task;
    const std::vector<Attempt> history = std::exchange(task.history, {});
    const Attempt* submission = nullptr;
    bool is_result_taken = false;
    for (const Attempt& attempt : history) {
        if (attempt.submits_child_job) {
            submission = &attempt;
            is_result_taken = false;
            continue;
        }
        Attempt& own = task.history.emplace_back(attempt);
        // A success after a failure comes from a retry within the same child job.
        if (submission != nullptr && (!std::exchange(is_result_taken, true) || !own.reason))
            own.started = submission->started;
    }
    if (submission == nullptr) return task;
    const bool is_in_retried_child_job = task.state == TaskState::running && history.back().ended;
    if (is_result_taken && !is_in_retried_child_job) return task;
    Attempt& open = task.history.emplace_back(Attempt{.number = history.back().number,
                                                      .host = submission->host,
                                                      .started = submission->started,
                                                      .site = submission->site});
    task.exit_code.reset();
    if (task.state != TaskState::cancelled) return task;
    // The time of the cancel is not among the attempts, so this one has no length.
    open.reason = Reason::cancelled;
    open.ended = submission->ended;
    open.started.reset();
    return task;
}

std::string executed_version(const std::string& submitted, std::span<const Attempt> history) {
    if (history.empty()) return submitted;
    std::string at_end = version_in(history.back(), submitted);
    for (const Attempt& attempt : std::views::reverse(history)) {
        if (!attempt.submits_child_job) continue;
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
