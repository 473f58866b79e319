// The past queue waits and run times at sites, for the predictions of libhtcgrid/model/forecast.hpp.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/forecast.hpp"

namespace htcgrid::store {

void add_waits(db::Connection& connection, std::span<SiteInfo> sites);
void add_run_time_estimates(db::Connection& connection, std::span<CapacityNeed> needs);

/// Updates the estimates from the jobs that have ended since `recorded_until`, and advances that time. Doing
/// this after the fact keeps the cost away from the dispatcher.
void record_run_time_estimates(db::Connection& connection, std::optional<Timestamp>& recorded_until);

}  // namespace htcgrid::store
