// A task's state, as HTCondor is to hear of it.
#pragma once

#include <string>

#include <htcgrid/status.hpp>

namespace htcgrid::condor {

enum class JobStatusCode { idle = 1, running, removed, completed, held };

struct Outcome {
    JobStatusCode status = JobStatusCode::idle;
    std::string ad = "[]";  ///< Without one HTCondor ignores the status.
};

/// A hold is the only way to tell the user why.
[[nodiscard]] Outcome held_because(std::string_view reason);

/// Of a task that has ended. Whatever is neither its exit nor a signal holds the job.
[[nodiscard]] Outcome outcome_of(const TaskStatus& task);

}  // namespace htcgrid::condor
