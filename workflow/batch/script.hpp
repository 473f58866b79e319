// Parses a script with the directives of Slurm, PBS or Grid Engine. No I/O.
#pragma once

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/host.hpp"
#include "workflow/source.hpp"

namespace htcgrid::workflow {

enum class Dialect { none, slurm, pbs, grid_engine };

struct BatchScript {
    Dialect dialect = Dialect::none;
    /// The job has no command yet. Its directory may be relative, and it has only the script's variables.
    JobDescription job;
    std::vector<std::string> interpreter;
    std::string queue;
    std::vector<std::string> after_names;  ///< The names of jobs that must have ended first.
    bool inherits_environment = true;
    std::vector<std::string> passed_variables;  ///< Each is NAME or NAME=VALUE.

    // These paths are as the script gives them, with the scheduler's placeholders.
    std::string stdin_pattern;
    std::string stdout_pattern;
    std::string stderr_pattern;
    bool joins_streams = false;
    bool appends = false;
    std::string umask;  ///< It is in octal, or empty to keep the submitter's.

    int ranks = 1;
    int cpus_per_rank = 1;
    int devices_per_rank = 0;
    int ranks_per_node = 0;
    std::int64_t memory_per_cpu = 0;
    bool uses_srun = false;
    bool reads_pbs_nodes = false;          ///< Whether it names $PBS_NODEFILE.
    bool reads_grid_engine_hosts = false;  ///< Whether it names $PE_HOSTFILE.
};

[[nodiscard]] bool has_directives(std::string_view text);

[[nodiscard]] BatchScript read_batch_script(std::string_view text, const std::string& file,
                                            Warnings& warnings);

/// Returns a shell command that sets the scheduler's variables, opens its files, and runs the script. The
/// command finds the script on its standard input, so the caller must make a copy of the script the job's
/// input. `job` must be otherwise complete. It is defined in prologue.cpp.
[[nodiscard]] std::vector<std::string> batch_command(const BatchScript& script, const JobDescription& job,
                                                     const std::string& submit_directory);

}  // namespace htcgrid::workflow
