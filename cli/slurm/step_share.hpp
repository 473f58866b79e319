// Divides a job's cores and GPUs among the steps that run at the same time.
#pragma once

#include "cli/slurm/step_plan.hpp"

namespace htcgrid::slurm {

/// A step's number, and its share of the job. The share is held as locks on a file, with a byte for each core
/// and each GPU, so it is given back however the step ends.
class StepShare {
public:
    /// Waits until the share is free. `directory` is the same for all steps of the job.
    StepShare(const StepPlan& plan, const fs::path& directory);

    [[nodiscard]] int step() const { return step_; }
    [[nodiscard]] const std::vector<std::string>& devices() const { return devices_; }

private:
    bool try_to_take(const StepPlan& plan);
    /// Returns the positions that it has locked, which are fewer than `wanted` if others hold too many.
    std::vector<int> lock_some(off_t start, int count, int wanted);
    bool lock(short type, off_t start, off_t length);

    Fd file_;
    int step_ = 0;
    std::vector<std::string> devices_;
};

}  // namespace htcgrid::slurm
