// Gathers the facts for `why` and `info`.
#pragma once

#include <string>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::store {

[[nodiscard]] std::string why(db::Connection& connection, const std::string& owner, const Target& target,
                              const GatewayFacts& gateway = {});

/// Fills in only the queues, sites, partitions and problem. The problem is one that `user` has, and the rest
/// covers all users.
[[nodiscard]] Overview overview(db::Connection& connection, const std::optional<std::string>& user);

[[nodiscard]] std::int64_t measure_database(db::Connection& connection);
[[nodiscard]] DiskUse measure_disk_use(db::Connection& connection);

[[nodiscard]] std::vector<SiteWork> work_by_site(db::Connection& connection);
/// Counts the tasks of each of those projects. It leaves out their cores and times.
[[nodiscard]] std::map<std::string, std::vector<SiteWork>> work_by_project(
    db::Connection& connection, const std::vector<std::string>& projects);

}  // namespace htcgrid::store
