// What ARC's clients are told about a job. Nothing here does I/O.
#pragma once

#include <htcgrid/status.hpp>

#include "gram_adapter/arc/activity.hpp"
#include "gram_adapter/store/sessions.hpp"

namespace htcgrid::arc {

/// Returns a word such as "QUEUING".
[[nodiscard]] std::string_view state_of(const store::GridSession& session, const JobStatus& job);

struct JobInfo {
    store::GridSession session;
    JobStatus job;
    TaskStatus task;
    std::string description;  ///< The job's ADL.
    Activity activity;
    std::optional<Timestamp> kept_until;  ///< The job is not deleted before this time.
    std::optional<Timestamp> proxy_expiry;
};

/// Adds the job's ComputingActivity of GLUE 2.
void add_computing_activity(xml::Node parent, const JobInfo& report);

/// Returns the text of a file in ARC's control directory, or nothing if the job has no such file here.
[[nodiscard]] std::optional<std::string> diagnostic_file(std::string_view name, const JobInfo& report);

}  // namespace htcgrid::arc
