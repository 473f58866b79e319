// Samples of the gateway's load. They are computed from the usage accounts, so they cost dispatchers nothing.
#pragma once

#include <vector>

#include "infoprovider/load_samples.hpp"
#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// Adds a sample that ends now, unless the last one is younger than `least`. Returns false if no task is
/// running, in which case the load cannot change without a hint.
[[nodiscard]] bool sample_load(db::Connection& connection, Duration least);

/// Returns the samples, oldest first. The last one is not stored, and ends now.
[[nodiscard]] std::vector<LoadSample> read_load_samples(db::Connection& connection, Duration within);

}  // namespace htcgrid::store
