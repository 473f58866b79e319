// Works out the step that srun starts within one node's share of a job. No I/O.
#pragma once

#include "cli/slurm/commands.hpp"
#include "libhtcgrid/base/host.hpp"

namespace htcgrid::slurm {

/// Returns all of srun's options, in the form that `parse_options` takes.
[[nodiscard]] const std::string& srun_syntax();

/// Throws for an option that only Slurm's own srun can honour.
void check_step_options(const ParsedOptions& options);

struct StepPlan {
    std::vector<std::vector<std::string>> commands;  ///< There is one for each rank.
    std::optional<int> cpus_per_rank{};

    int job_cpus = 1;
    std::vector<std::string> job_devices{};
    // The step waits until no other step has this many of the job's cores and GPUs.
    int cpus = 1;
    int devices = 0;
    bool overlaps = false;  ///< Whether it shares them with other steps instead.
    /// For each rank, the positions among the step's GPUs of those that it sees. It is empty if all see all.
    std::vector<std::vector<int>> device_positions{};

    std::string directory{};
    std::string input = "all";  ///< It is all, a rank's number, or a pattern of file names.
    std::string output{};
    std::string error{};
    bool appends = false;
    bool labels_lines = false;
    bool is_unbuffered = false;

    bool kills_on_failure = false;
    Duration time_limit{};
    Duration wait_after_first_exit{};
    bool offers_pmi = false;
    bool offers_pmix = false;
    Environment environment{};  ///< All ranks have these variables.

    [[nodiscard]] int ranks() const { return static_cast<int>(commands.size()); }
};

/// `variables` are srun's own, which describe the job and may hold options. With --multi-prog, `programs` is
/// the content of the file that the command names.
[[nodiscard]] StepPlan plan_step(const ParsedOptions& options, const Environment& variables,
                                 std::string_view programs);

/// Returns the variables of one rank. `devices` are the GPUs that the step has been given.
[[nodiscard]] Environment rank_environment(const StepPlan& plan, int step, int rank,
                                           std::span<const std::string> devices);

/// Returns what the placeholders of a file name stand for, as far as the job decides that.
[[nodiscard]] std::map<char, std::string> job_placeholders(const Environment& variables);

}  // namespace htcgrid::slurm
