// Sites and their partitions.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

void put_site(db::Connection& connection, const SiteInfo& site);
[[nodiscard]] std::vector<SiteInfo> read_sites(db::Connection& connection);

/// Throws, naming the limit, if there are nodes to be had and the task fits none.
void check_fits_somewhere(db::Connection& connection, const Demand& demand);

/// Stores the intent to start a partition. Of its secret only a digest is kept.
[[nodiscard]] PartitionId add_partition(db::Connection& connection, const std::string& site,
                                        const Group& group, std::optional<Duration> time_limit,
                                        const std::string& secret);
void note_partition_handle(db::Connection& connection, PartitionId partition, const std::string& handle);
void drain_partition(db::Connection& connection, PartitionId partition);

/// The tasks that its launchers still had are lost, with `note` as the cause.
void end_partition(Database& database, PartitionId partition, const std::string& note);

[[nodiscard]] std::vector<PartitionInfo> live_partitions(db::Connection& connection);

/// A site's newest partitions that ended before any launcher joined them.
struct SiteFailures {
    int in_a_row = 0;
    Duration since_last{};
    std::string last_note;
};

[[nodiscard]] SiteFailures recent_failures(db::Connection& connection, const std::string& site);

}  // namespace htcgrid::store
