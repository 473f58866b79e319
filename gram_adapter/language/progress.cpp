#include "gram_adapter/language/progress.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

namespace htcgrid {
namespace {

/// Appends the stage's milestone, and returns whether the job is still at that stage.
bool stays_at(Milestones& milestones, Phase phase, const std::optional<TaskLifecycle>& task, bool has_fault) {
    if (!task) return false;
    if (task->state == TaskState::held) {
        // A task that failed has lifted the hold, but one that was cancelled has not.
        milestones.push_back(has_fault ? Milestone{Phase::failed} : Milestone{phase, true});
        return true;
    }
    if (!has_ended(task->state) || task->attempts > 0) milestones.push_back({phase});
    return !has_ended(task->state);
}

bool stays_at_program(Milestones& milestones, const StageFacts& facts) {
    const TaskCounts& own = facts.own;
    const bool was_reached = !facts.stage_in || facts.stage_in->state == TaskState::done;
    if (!was_reached) {
        if (own.held > 0) milestones.push_back({Phase::failed});
        return own.held > 0;
    }
    milestones.push_back({Phase::pending, !facts.has_run && own.held > 0 && own.ready == 0});
    if (facts.has_run) milestones.push_back({Phase::active});
    return own.ended() < own.total();
}

}  // namespace

Milestones milestones_of(const StageFacts& facts) {
    Milestones milestones;
    if (!stays_at(milestones, Phase::stage_in, facts.stage_in, false) &&
        !stays_at_program(milestones, facts) &&
        !stays_at(milestones, Phase::stage_out, facts.stage_out, facts.has_fault) &&
        !stays_at(milestones, Phase::clean_up, facts.clean_up, facts.has_fault)) {
        milestones.push_back({facts.has_fault ? Phase::failed : Phase::done});
    }
    return milestones;
}

Progress combine(std::span<const Progress> subjobs) {
    Progress combined;
    Milestone slowest{Phase::failed};
    std::set<Phase> passed;
    for (const Progress& subjob : subjobs) {
        if (subjob.milestones.back().rank() < slowest.rank()) slowest = subjob.milestones.back();
        for (const Milestone& milestone : subjob.milestones) passed.insert(milestone.phase);
    }
    for (const Phase phase : passed) {
        if (phase < std::min(slowest.phase, Phase::done)) combined.milestones.push_back({phase});
    }
    if (slowest.is_final()) {
        for (const Progress& subjob : subjobs) {
            if (!combined.fault && subjob.fault) {
                JobFault& fault = combined.fault.emplace(subjob.fault.value_or(JobFault{}));
                fault.description =
                    fmt::format("subjob {}: {}", &subjob - subjobs.data() + 1, fault.description);
            }
            if (combined.exit_code.value_or(0) == 0) combined.exit_code = subjob.exit_code.value_or(0);
        }
        if (combined.fault) slowest = {Phase::failed};
    }
    combined.milestones.push_back(slowest);
    return combined;
}

gram::Code gram_error_code(Stage stage, Reason reason) {
    using enum gram::Code;
    if (reason >= Reason::cancelled) return cancelled;
    if (stage != Stage::run) return stage == Stage::stage_in ? stage_in_failed : stage_out_failed;
    return reason == Reason::could_not_start ? no_executable : execution_failed;
}

}  // namespace htcgrid
