// Finds the installations of PostgreSQL. Data can be read only by the major version that has written it.
#pragma once

#include <optional>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::server {

struct PostgresInstallation {
    int major = 0;
    fs::path programs;  ///< The directory that has `postgres` and `initdb`.
};

/// Returns the major version that has written the data of that cluster's directory, if it has any.
[[nodiscard]] std::optional<int> major_of_cluster(const fs::path& cluster);

/// Finds that major version. Without one, it takes the version that came with htcgrid, or else the system's
/// newest, or else the first on the PATH. Throws, with the remedy, if there is none.
[[nodiscard]] PostgresInstallation find_postgres(std::optional<int> major);

[[nodiscard]] PostgresInstallation find_newest_postgres();

}  // namespace htcgrid::server
