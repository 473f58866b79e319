// The counters that /metrics publishes. They are in the database, so every gateway has the same figures.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/metrics.hpp"

namespace htcgrid::store {

void count_scheduler_error(db::Connection& connection, const std::string& site);
void count_rounds(db::Connection& connection, std::int64_t rounds, Duration time);

[[nodiscard]] MetricCounters read_counters(db::Connection& connection);

/// Returns the age of the oldest job that has ready tasks and has started none.
[[nodiscard]] Duration measure_longest_wait(db::Connection& connection);

}  // namespace htcgrid::store
