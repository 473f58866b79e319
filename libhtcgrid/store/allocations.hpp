// The partition that commands make of the batch job in which they run. Its launchers take only those
// commands' jobs, which are known by their sites.
#pragma once

#include <map>
#include <string>

#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Adds the partition, or changes the sites of the one that has this secret.
[[nodiscard]] PartitionId put_allocation(Database& database, const std::string& owner,
                                         const api::AllocationRequest& request);

/// Returns the list of sites for each launcher in such a partition.
[[nodiscard]] std::map<LauncherId, std::string> read_command_sites(db::Connection& connection);

}  // namespace htcgrid::store
