// The options of sbatch 22.05, from directives, from variables and from its command line.
#pragma once

#include "workflow/batch/directives.hpp"

namespace htcgrid::workflow {

/// Returns all of sbatch's options, in the form that `parse_options` takes.
[[nodiscard]] const std::string& sbatch_syntax();

[[nodiscard]] std::vector<Option> sbatch_options_in(std::span<const DirectiveLine> lines);

/// Returns the options that count. The command line overrides variables such as SBATCH_PARTITION, and those
/// override the directives.
[[nodiscard]] ParsedOptions merge_sbatch_options(std::vector<Option> directives, const Environment& variables,
                                                 std::vector<Option> command_line);

void read_slurm(const ParsedOptions& options, BatchScript& script, Warnings& warnings);

// The forms of value, which are defined in slurm_values.cpp.

/// Parses MINUTES[:SECONDS], HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]. Zero is no limit.
[[nodiscard]] Duration slurm_time(const std::string& text);
/// Parses a whole number with K, M, G or T, where a bare one is in M. Returns whole mebibytes, in bytes.
[[nodiscard]] std::int64_t slurm_memory(const std::string& text);
/// Parses MIN[-MAX].
[[nodiscard]] std::pair<int, int> slurm_node_range(const std::string& text);
/// Parses [B:]SIGNAL[@SECONDS].
[[nodiscard]] Warning slurm_warning(const std::string& text);

/// An entry such as gpu:a100:2.
struct GenericResource {
    std::string entry;
    std::string name;
    std::string type{};
    double count = 1;
};

/// Parses a list of NAME[[:TYPE]:COUNT].
[[nodiscard]] std::vector<GenericResource> generic_resources(const std::string& text);
/// Returns the sum of a list of [TYPE:]COUNT.
[[nodiscard]] int slurm_device_count(const std::string& text);

/// What --export asks for.
struct ExportedVariables {
    bool are_all = false;
    std::vector<std::string> named{};  ///< Each is NAME or NAME=VALUE.
};

[[nodiscard]] ExportedVariables exported_variables(const std::string& text);

/// The name of the process that runs a step. A warning that is not for the script itself goes to these.
inline constexpr const char* step_program = "srun";

}  // namespace htcgrid::workflow
