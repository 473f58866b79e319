// htcgrid's own versions of Slurm's commands. docs/guide/slurm-commands.md says what each supports.
#pragma once

#include <span>
#include <string>

#include "workflow/batch/options.hpp"

namespace htcgrid::slurm {

using Words = std::span<const std::string>;
using workflow::AfterOperand;
using workflow::Option;
using workflow::ParsedOptions;

// Each takes the words after its name, and returns its exit status.
int sacct(Words words);
int sbatch(Words words);
int scancel(Words words);
int scontrol(Words words);
int sinfo(Words words);
int squeue(Words words);
int srun(Words words);

/// Runs srun's command as a job of its own. It is defined in sbatch.cpp.
int run_step_as_job(const ParsedOptions& options);

/// Is thrown once a command has printed its help or its version.
struct Answered : std::exception {};

/// Parses a command's options, and answers --help, --usage and --version, which `syntax` must have.
[[nodiscard]] ParsedOptions parse_command(std::string_view name, Words words, std::string_view syntax,
                                          AfterOperand after_operand = AfterOperand::options);

/// With --long, squeue and sinfo print the date before their header.
void print_date_if_long(const ParsedOptions& options);

/// Throws if the command has been given anything but options.
void check_no_operands(const ParsedOptions& options);

/// Becomes the program of that name on the PATH that is not htcgrid's own.
[[noreturn]] void become_real_command(const std::string& name, Words words,
                                      const std::vector<std::string>& environment);

}  // namespace htcgrid::slurm
