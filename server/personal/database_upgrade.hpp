// Implements `htcgrid up --upgrade-database`, which moves a home to the newest PostgreSQL that is installed.
//
// The old cluster is only read. It is dumped into a new one, and the two are compared row for row. Only then
// is the new one renamed into place, so a crash at any moment leaves one whole cluster as the home's.
#pragma once

#include <string>

#include "libhtcgrid/base/home.hpp"

namespace htcgrid::server {

// The caller of these holds the lifecycle lock and the home's host record.

/// The gateway must be down. Returns a sentence that says what was done.
[[nodiscard]] std::string upgrade_database(const Home& home);

/// Stops and removes what an interrupted upgrade has left.
void discard_unfinished_upgrade(const Home& home);

}  // namespace htcgrid::server
