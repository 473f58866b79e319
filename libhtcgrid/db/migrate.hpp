#pragma once

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::db {

/// Applies the migrations that the database lacks, all or none. Refuses a database of a newer htcgrid.
void migrate(Connection& connection);

}  // namespace htcgrid::db
