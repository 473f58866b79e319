#pragma once

#include <string>
#include <string_view>

#include <htcgrid/job.hpp>

#include "libhtcgrid/model/task_names.hpp"

namespace htcgrid {

/// The PATH of a task whose job sets none.
inline constexpr std::string_view default_search_path = "/usr/local/bin:/usr/bin:/bin";

/// Throws unless the description is well formed and within the limits.
void validate(const JobDescription& job, const EarlierTasks& earlier = {});
/// Makes only the checks without which the job's tasks cannot be listed.
void check_task_lists(const JobDescription& job);
/// Makes those checks of one of the job's `tasks` that need none of the others.
void validate_task(const JobDescription& job, const TaskSpec& task);

/// With this variable a task adds to its own job (see launcher/node/addition_forwarder.hpp).
inline constexpr const char* job_credential_variable = "HTCGRID_JOB_CREDENTIAL";

/// How many other jobs and tasks the job waits for, in any way.
[[nodiscard]] std::int64_t parent_count(const JobDescription& job);

/// Whether htcgrid sets that variable itself, whatever the job says. `has_devices` is for a task with a GPU.
[[nodiscard]] bool is_set_by_htcgrid(std::string_view name, bool has_devices);
/// Throws if the user has given a variable that htcgrid sets itself.
void check_not_overridden(std::string_view name, bool has_devices);

/// Whether the path is relative and cannot lead out of the directory that it is taken from.
[[nodiscard]] bool stays_inside(std::string_view path);

/// Whether this is a SHA-256 in lower-case hexadecimal.
[[nodiscard]] bool is_digest(std::string_view text);
void check_digest(std::string_view text);

}  // namespace htcgrid
