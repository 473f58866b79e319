// The placeholders {} and {out}, in arguments and paths.
#pragma once

#include <string>
#include <string_view>

#include <htcgrid/job.hpp>

namespace htcgrid {

inline constexpr std::string_view placeholder = "{}";
inline constexpr std::string_view result_placeholder = "{out}";
inline constexpr const char* result_variable = "HTCGRID_OUT";

/// Replaces each {out}, except in a shell's ${out}.
[[nodiscard]] std::string fill_in_result(std::string_view text, std::string_view value);

[[nodiscard]] bool has_placeholder(std::string_view text);

/// Whether {} means anything: the job is an array or a list, and its braces are not literal.
[[nodiscard]] bool has_many_tasks(const JobDescription& job);

/// Returns a path of the description with each {} replaced by the task's index or line.
[[nodiscard]] std::string path_for_task(const JobDescription& job, std::string_view path, TaskIndex index);

}  // namespace htcgrid
