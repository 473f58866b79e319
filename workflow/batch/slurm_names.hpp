// Slurm's job ids and file name patterns.
#pragma once

#include <string>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid::workflow {

/// Returns the id of one task of an array, which under Slurm is a job with a number of its own.
///
/// The number is the job's id and the index written one after the other, plus a lead that says how many
/// digits the index has. Task 3 of job 7 is 1100000073. It fits in 31 bits unless the two have more than 8
/// digits.
[[nodiscard]] std::int64_t slurm_id_of_task(JobId job, TaskIndex index);
/// Shell code that gives the same, from the variables that a launcher sets.
[[nodiscard]] std::string slurm_id_of_task_in_shell();
/// Returns the job or the task that has this id.
[[nodiscard]] Target target_of_slurm_id(std::int64_t id);

/// What %a stands for in a job that is no array.
inline constexpr const char* no_array_index = "4294967294";

/// A piece of a pattern such as "out-%3a". It is either text or a placeholder.
struct PatternPiece {
    std::string text;
    char letter = 0;
    int width = 0;  ///< A number is padded with zeros to this width.
};

[[nodiscard]] std::vector<PatternPiece> parse_slurm_pattern(std::string_view pattern);
/// Fills in the placeholders that `values` has. The others stay, and if there are any the result is a
/// pattern.
[[nodiscard]] std::string fill_slurm_pattern(std::string_view pattern,
                                             const std::map<char, std::string>& values);

}  // namespace htcgrid::workflow
