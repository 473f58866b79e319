// Samples of the gateway's load. They come from its accounts, so dispatchers do nothing for them.
#pragma once

#include <vector>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/history.hpp"

namespace htcgrid::store {

/// Adds one that ends now, unless the last is younger than `least`. False if no task is running, so that
/// nothing will change unannounced.
[[nodiscard]] bool sample_load(db::Connection& connection, Duration least);

/// In order. The last is not stored, and ends now.
[[nodiscard]] std::vector<LoadSample> read_load_samples(db::Connection& connection, Duration within);

}  // namespace htcgrid::store
