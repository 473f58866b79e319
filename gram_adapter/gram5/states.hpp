// Translates a job's state and failure into GRAM5's numbers.
#pragma once

#include "gram_adapter/language/gram_error.hpp"
#include "gram_adapter/store/subscriptions.hpp"

namespace htcgrid::gram5 {

/// The values are also the bits of a client's mask of states.
enum class State : unsigned {
    pending = 1,
    active = 2,
    failed = 4,
    done = 8,
    suspended = 16,
    unsubmitted = 32,
    stage_in = 64,
    stage_out = 128,
};

struct GramStatus {
    State state = State::pending;
    gram::Code failure = gram::Code::none;
    std::string explanation;
};

[[nodiscard]] GramStatus status_at(const Milestone& milestone, const store::GridJob& job,
                                   const Progress& progress);

/// Returns the milestones that a client with this mask of states is called back about. A hold is never among
/// them, because globusrun would take it for the job's end.
[[nodiscard]] unsigned milestones_in(unsigned states);

}  // namespace htcgrid::gram5
