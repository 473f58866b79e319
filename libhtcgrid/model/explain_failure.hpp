// The part of explain.hpp that says why a task has failed or was cancelled, and what to do about it. Each
// explanation continues a sentence that begins with the task's name.
#pragma once

#include "libhtcgrid/model/explain.hpp"

namespace htcgrid {

[[nodiscard]] std::string task_name(const TaskFacts& facts);
[[nodiscard]] bool is_stage_task(const TaskFacts& facts);
[[nodiscard]] std::string describe_parent(const TaskFacts& facts, const Target& parent);
/// The advice is to retry the outermost workflow, since that also runs what has failed outside this child
/// job.
[[nodiscard]] std::int64_t job_to_retry(const TaskFacts& facts);
/// A private cluster is a gang of one.
[[nodiscard]] const char* with_its_gang(const Gang& gang);
/// Explains a task whose parent has failed or was cancelled.
[[nodiscard]] std::string explain_failed_parent(const TaskFacts& facts, const Target& parent);
[[nodiscard]] std::string why_failed(const TaskFacts& facts);
[[nodiscard]] std::string why_cancelled(const TaskFacts& facts);

}  // namespace htcgrid
