// The shell code that comes before a batch script. It sets the scheduler's variables and opens its files.
#pragma once

#include "workflow/batch/script.hpp"

namespace htcgrid::workflow {

/// This variable of a job names the directory of htcgrid's own Slurm commands, if its nodes have them.
inline constexpr const char* slurm_commands_variable = "HTCGRID_SLURM_COMMANDS";
/// In an allocation of the job's own at a Slurm site, this holds that Slurm's id for the allocation.
inline constexpr const char* site_job_variable = "HTCGRID_SITE_JOB_ID";
/// This holds the id of the script's process, which leads the task's process group.
inline constexpr const char* script_process_variable = "HTCGRID_SCRIPT_PID";

/// This is set if the script's OMP_NUM_THREADS is only htcgrid's default, which a step may then replace.
inline constexpr const char* default_threads_variable = "HTCGRID_DEFAULT_THREADS";

/// Where the command finds the script.
enum class ScriptSource {
    command,         ///< The script is a part of the command, which saves an upload.
    standard_input,  ///< The caller must make a copy of the script the job's input.
};

[[nodiscard]] ScriptSource script_source(const BatchScript& script);

/// Returns the command that runs the script, without the script's arguments. The script's job must be
/// complete but for that, and have `private_directory`.
[[nodiscard]] std::vector<std::string> batch_command(const BatchScript& script,
                                                     const std::string& submit_directory);

/// Returns the variables by which the scheduler tells a script where it was submitted. They are no part of
/// the work, so they are kept out of the command. It is defined in variables.cpp.
[[nodiscard]] Environment submitter_context(const BatchScript& script, const Environment& submitter_variables,
                                            const std::string& host);

}  // namespace htcgrid::workflow
