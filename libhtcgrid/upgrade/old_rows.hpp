// Converts the rows that migration 12 has left in the form of schema 9 or 10, and seals what was stored in
// clear.
#pragma once

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::upgrade {

/// Converts a few jobs in one transaction. Returns false once there is nothing left. A service calls this
/// until then, before it does anything else, and any number of services may do so at once.
[[nodiscard]] bool convert_some_old_rows(db::Connection& connection);

}  // namespace htcgrid::upgrade
