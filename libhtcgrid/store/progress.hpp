// Gathers the facts from which model/progress.hpp tells where a job stands.
#pragma once

#include <span>
#include <vector>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/progress.hpp"

namespace htcgrid::store {

/// In the order asked. It checks no owner. A job that has been purged counts as cancelled.
[[nodiscard]] std::vector<Progress> read_progress(db::Connection& connection, std::span<const JobId> jobs);

}  // namespace htcgrid::store
