// A job that directs other jobs may report its progress. The report is a JSON object, whose field `note` then
// explains the job in place of its task's state.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::store {

void put_job_report(db::Connection& connection, const std::string& owner, JobId job,
                    const std::string& report);

[[nodiscard]] std::optional<std::string> find_job_report(db::Connection& connection, const std::string& owner,
                                                         JobId job);

/// Stores what the job's status gives as its progress.
void put_job_progress(db::Connection& connection, const std::string& owner, JobId job,
                      const api::ProgressReport& report);

}  // namespace htcgrid::store
