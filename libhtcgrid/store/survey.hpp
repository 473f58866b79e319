// Gathers the facts for `why` and `info`.
#pragma once

#include <string>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::store {

[[nodiscard]] std::string why(db::Connection& connection, const std::string& owner, const Target& target);

/// Without the version and processes, which only the server knows.
[[nodiscard]] Overview overview(db::Connection& connection);

}  // namespace htcgrid::store
