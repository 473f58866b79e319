#pragma once

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::simulation {

/// Copies the tables that a scenario changes, and the counter of job numbers.
void take_backup(db::Connection& connection);

/// Puts them back, as a restore of that backup would.
void restore_backup(db::Connection& connection);

void empty_tables(db::Connection& connection);

}  // namespace htcgrid::simulation
