// Making PostgreSQL give back, or use again, the disk space that it no longer needs.
#pragma once

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// PostgreSQL gives back only the free space at the end of a table, and keeps the rest for new rows. This
/// returns how many bytes of new output fit into that rest, or fewer.
[[nodiscard]] std::int64_t vacuum(db::Connection& connection);

/// Lets PostgreSQL reuse its write-ahead log, which would otherwise grow.
void checkpoint(db::Connection& connection);

}  // namespace htcgrid::store
