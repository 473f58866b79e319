// Finds the job or task that a user has named.
#pragma once

#include <functional>

#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {

/// Turns what the user typed, such as last or 7.NODE, into a job id and perhaps a task index.
[[nodiscard]] Target resolve_target(api::Gateway& gateway, std::string_view text);

/// A job, or a range of its tasks.
struct Selection {
    JobId job{};
    std::optional<IndexRange> tasks{};

    /// Whether it is a whole job or one task, which `target` then names.
    [[nodiscard]] bool is_single() const { return !tasks || tasks->first == tasks->last; }
    [[nodiscard]] Target target() const {
        return {job, tasks && is_single() ? std::optional{tasks->first} : std::nullopt};
    }
    [[nodiscard]] IndexRange indices() const { return tasks.value_or(IndexRange{0, highest_index}); }
};

[[nodiscard]] std::string describe_selection(const Selection& selection);

/// This also takes lists and ranges, such as 7-9, 7,12 and 7.1-10,15. A range leaves out the numbers that are
/// not those of the user's jobs. Throws unless each selection has something in it.
[[nodiscard]] std::vector<Selection> resolve_selections(api::Gateway& gateway, std::string_view text);
/// This is like `resolve_selections`, but it has a target for each task of a range.
[[nodiscard]] std::vector<Target> resolve_targets(api::Gateway& gateway, std::string_view text);

/// Visits the selected tasks, a page at a time.
void for_each_page(api::Gateway& gateway, const Selection& selection, std::optional<TaskState> state,
                   const std::function<void(const std::vector<TaskStatus>&)>& visit);
/// The pattern may have the shell's * and ?.
[[nodiscard]] bool has_name(const JobStatus& job, const std::string& pattern);

/// Throws if there is no such task.
[[nodiscard]] TaskStatus task_status(api::Gateway& gateway, JobId job, TaskIndex index);

}  // namespace htcgrid::cli
