// Gathers the facts from which gram_adapter/language/progress.hpp works out a job's progress.
#pragma once

#include <span>
#include <vector>

#include "gram_adapter/language/progress.hpp"
#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// Returns the jobs' progress in the order asked, without checking owners. A purged job counts as cancelled.
[[nodiscard]] std::vector<Progress> read_progress(db::Connection& connection, std::span<const JobId> jobs);

}  // namespace htcgrid::store
