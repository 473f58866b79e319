// Runs the ranks of a step on this node.
#pragma once

#include "cli/slurm/step_plan.hpp"

namespace htcgrid::slurm {

/// Returns the highest of the ranks' exit statuses. `directory` is the same for all steps of the job.
int run_step(const StepPlan& plan, const fs::path& directory);

/// Looks for a rank's program as srun does: on the PATH, and then in the directory where the rank starts.
[[nodiscard]] std::optional<fs::path> find_step_program(const std::string& name, const fs::path& directory);

}  // namespace htcgrid::slurm
