// What `doctor` asks of the database.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/diagnosis.hpp"

namespace htcgrid::store {

/// This works on a database without tables, and changes nothing.
[[nodiscard]] doctor::DatabaseFacts describe_database(db::Connection& connection);

[[nodiscard]] bool has_leader(db::Connection& connection, const std::string& role);

}  // namespace htcgrid::store
