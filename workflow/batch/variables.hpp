// The shell code that gives a script its scheduler's variables and node files.
#pragma once

#include "workflow/batch/script.hpp"

namespace htcgrid::workflow {

// These are shell words that the rest of the prologue uses too.
inline constexpr const char* job_id_word = R"("$HTCGRID_JOB_ID")";
inline constexpr const char* task_index_word = R"("$HTCGRID_TASK_INDEX")";
inline constexpr const char* host_word = R"("$htcgrid_host")";

/// `submit_directory` is a shell word. The code expects $htcgrid_host and $htcgrid_script to be set.
[[nodiscard]] std::string variables_code(const BatchScript& script, const std::string& submit_directory);

/// Returns the shell word for the id that a script of Slurm's has.
[[nodiscard]] std::string slurm_id_word(const JobDescription& job);

}  // namespace htcgrid::workflow
