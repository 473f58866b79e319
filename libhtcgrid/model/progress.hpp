// A job as GRAM sees it. Its state there follows from the states of its tasks, and so does the way
// that it came: nothing is stored for it, and a state that nobody was there to see is not lost.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/states.hpp"

namespace htcgrid {

enum class Phase { stage_in, pending, active, stage_out, clean_up, done, failed };

struct Milestone {
    Phase phase = Phase::pending;
    bool is_holding = false;

    /// Rises as a job goes on.
    [[nodiscard]] constexpr int rank() const { return 2 * static_cast<int>(phase) + (is_holding ? 0 : 1); }
    [[nodiscard]] static constexpr Milestone of_rank(int rank) {
        return {static_cast<Phase>(rank / 2), rank % 2 == 0};
    }
    [[nodiscard]] constexpr bool is_final() const { return phase >= Phase::done; }
    friend bool operator==(const Milestone&, const Milestone&) = default;
};

/// The milestones that a job has passed, and last the one that it is at. Never empty.
using Journey = std::vector<Milestone>;

struct StageFacts {
    std::optional<Standing> stage_in;
    std::optional<Standing> stage_out;
    std::optional<Standing> clean_up;
    TaskCounts own;          ///< Of the program's tasks.
    bool has_run = false;    ///< One of them started.
    bool has_fault = false;  ///< Something went wrong, other than the program's exit status.
};

/// Why a job failed.
struct JobFault {
    Stage stage = Stage::run;
    Reason reason = Reason::cancelled;
    std::string description;
    std::optional<Timestamp> at;
    /// What kept it from starting, such as {"executable", "/bin/nope"}.
    std::optional<std::pair<std::string, std::string>> bad_path;
    std::optional<Transfer> transfer;  ///< The one that a stage failed at.
    std::optional<std::string> unmet;  ///< What the door could not provide, so that there is no job.
};

struct Progress {
    Journey journey;
    std::optional<int> exit_code;  ///< Once the program has ended: that of its first task to fail, or 0.
    std::optional<JobFault> fault;
};

[[nodiscard]] inline Progress failed_with(JobFault fault) {
    return {.journey = {{Phase::failed}}, .fault = std::move(fault)};
}

[[nodiscard]] Journey journey_of(const StageFacts& facts);

/// Of a job made of several: it is as far as the slowest, and has failed once all have ended and one has.
[[nodiscard]] Progress combine(std::span<const Progress> parts);

/// The number that Globus has for this kind of failure.
[[nodiscard]] int gram_error_code(Stage stage, Reason reason);

}  // namespace htcgrid
