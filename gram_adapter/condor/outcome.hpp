// Translates a task's state into the status that is reported to HTCondor.
#pragma once

#include <string>

#include <htcgrid/status.hpp>

namespace htcgrid::condor {

enum class JobStatusCode { idle = 1, running, removed, completed, held };

struct Outcome {
    JobStatusCode status = JobStatusCode::idle;
    std::string ad = "[]";  ///< HTCondor ignores a status that comes without an ad.
};

/// Returns a hold, which is the only way to show the user a reason.
[[nodiscard]] Outcome held_because(std::string_view reason);

/// Returns the outcome of a task that has ended. A failure other than an exit or a signal holds the job.
[[nodiscard]] Outcome outcome_of(const TaskStatus& task);

}  // namespace htcgrid::condor
