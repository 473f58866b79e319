// Gathers the facts for `why` and `info`.
#pragma once

#include <string>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::store {

[[nodiscard]] std::string why(db::Connection& connection, const std::string& owner, const Target& target);

/// Only its queues, sites, partitions and problem.
[[nodiscard]] Overview overview(db::Connection& connection);

[[nodiscard]] std::vector<SiteWork> work_by_site(db::Connection& connection);

}  // namespace htcgrid::store
