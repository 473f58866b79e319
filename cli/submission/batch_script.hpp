// Makes a submission of a batch script whose options have been read.
#pragma once

#include "cli/submission/submission.hpp"
#include "workflow/batch/script.hpp"

namespace htcgrid::cli {

/// Which command the user has given the script to.
enum class ScriptCommand { htcgrid, sbatch };

/// The options override the script's, and their command is the script's arguments. The gateway is asked for
/// its sites if the script depends on them.
[[nodiscard]] Submission batch_submission(workflow::BatchScript script, SubmitOptions options,
                                          ScriptCommand command, api::Gateway& gateway,
                                          workflow::Warnings& warnings);

/// Returns the directory of htcgrid's Slurm commands, in the installation at `prefix`.
[[nodiscard]] fs::path slurm_commands_in(const fs::path& prefix);

}  // namespace htcgrid::cli
