// A job as GRAM sees it. Its GRAM state and the states that it has passed through are both derived from the
// states of its tasks. So nothing is stored for them, and a state that no client saw at the time is not lost.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "gram_adapter/language/gram_error.hpp"
#include "libhtcgrid/model/states.hpp"

namespace htcgrid {

enum class Phase { stage_in, pending, active, stage_out, clean_up, done, failed };

struct Milestone {
    Phase phase = Phase::pending;
    bool is_holding = false;

    /// Returns a number that rises as a job advances.
    [[nodiscard]] constexpr int rank() const { return 2 * static_cast<int>(phase) + (is_holding ? 0 : 1); }
    [[nodiscard]] static constexpr Milestone of_rank(int rank) {
        return {static_cast<Phase>(rank / 2), rank % 2 == 0};
    }
    [[nodiscard]] constexpr bool is_final() const { return phase >= Phase::done; }
    friend bool operator==(const Milestone&, const Milestone&) = default;
};

/// The milestones that a job has passed, followed by its current one. The list is never empty.
using Milestones = std::vector<Milestone>;

struct StageFacts {
    std::optional<TaskLifecycle> stage_in;
    std::optional<TaskLifecycle> stage_out;
    std::optional<TaskLifecycle> clean_up;
    TaskCounts own;          ///< The counts of the program's own tasks, without the stage tasks.
    bool has_run = false;    ///< Whether one of those tasks has started.
    bool has_fault = false;  ///< Whether something went wrong, other than the program's exit status.
};

/// Why a job failed.
struct JobFault {
    Stage stage = Stage::run;
    Reason reason = Reason::cancelled;
    std::string description;
    std::optional<Timestamp> at;
    /// The attribute and path that kept the job from starting, such as {"executable", "/bin/nope"}.
    std::optional<std::pair<std::string, std::string>> bad_path;
    bool is_path_forbidden = false;    ///< Whether the cause was a lack of permission.
    std::optional<Transfer> transfer;  ///< The transfer at which a stage failed.
    /// A requested feature that is not supported, so that no job was created.
    std::optional<std::string> unmet;
};

struct Progress {
    Milestones milestones;
    /// Once the program has ended, this is the exit code of its first failed task, or 0.
    std::optional<int> exit_code;
    std::optional<JobFault> fault;
};

[[nodiscard]] inline Progress failed_with(JobFault fault) {
    return {.milestones = {{Phase::failed}}, .fault = std::move(fault)};
}

[[nodiscard]] Milestones milestones_of(const StageFacts& facts);

/// Combines the subjobs of a multijob. It is as far along as its slowest subjob, and it has failed once all
/// subjobs have ended and one of them has failed.
[[nodiscard]] Progress combine(std::span<const Progress> subjobs);

/// Returns the Globus error code for this kind of failure.
[[nodiscard]] gram::Code gram_error_code(Stage stage, Reason reason);

}  // namespace htcgrid
