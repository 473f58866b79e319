// A job's state and its failure, in GRAM5's numbers.
#pragma once

#include "gram_adapter/language/gram_error.hpp"
#include "libhtcgrid/store/subscriptions.hpp"

namespace htcgrid::gram5 {

/// These are also the bits of a client's mask.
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

struct Standing {
    State state = State::pending;
    gram::Code failure = gram::Code::none;
    std::string explanation;
};

[[nodiscard]] Standing standing_at(const Milestone& milestone, const store::GridJob& job,
                                   const Progress& progress);

/// Those that a client with this mask of states is called about. A hold never is: globusrun would take it
/// for the end.
[[nodiscard]] unsigned milestones_in(unsigned states);

}  // namespace htcgrid::gram5
