// Asks a scheduler about a batch job that the user has submitted, with this process's own variables.
#pragma once

#include <optional>

#include "controller/drivers/driver.hpp"
#include "libhtcgrid/base/batch_job.hpp"

namespace htcgrid::server {

[[nodiscard]] const controller::Driver& driver_of(const BatchJobId& job);

/// Whether its scheduler confirms that the job is over. It is false if the scheduler cannot be asked from
/// here.
[[nodiscard]] bool has_batch_job_ended(const BatchJobId& job);

/// Returns when the batch job that we run in reaches its time limit, if that can be found out.
[[nodiscard]] std::optional<Timestamp> end_of_own_batch_job(const BatchJobId& job);

}  // namespace htcgrid::server
