// What is remembered of sites, for the predictions of libhtcgrid/model/forecast.hpp.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/forecast.hpp"

namespace htcgrid::store {

void add_waits(db::Connection& connection, std::span<SiteInfo> sites);
void add_paces(db::Connection& connection, std::span<Need> needs);

/// Learns from the jobs that have ended since `mark`, and moves that on. This keeps it off the dispatcher's
/// path.
void record_paces(db::Connection& connection, std::optional<Timestamp>& mark);

}  // namespace htcgrid::store
