// The life of a partition. At a batch scheduler it is ordered, then begun, and only then submitted.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// One whose time runs from now. Of its secret only a digest is kept.
[[nodiscard]] PartitionId add_partition(db::Connection& connection, const std::string& site,
                                        const Group& group, std::optional<Duration> time_limit,
                                        const std::string& secret);

/// Stores the intent, under a tag of its own.
void order_partition(db::Connection& connection, const PartitionOrder& order);
/// True for one caller alone, who may then ask the scheduler.
[[nodiscard]] bool begin_submission(db::Connection& connection, PartitionId partition,
                                    const std::string& secret, const std::string& directory);
/// Ends an order, unless its submission has begun.
void drop_unsent_partition(db::Connection& connection, PartitionId partition, const std::string& note);
void note_doubt(db::Connection& connection, PartitionId partition, const std::string& note);
void note_partition_handle(db::Connection& connection, PartitionId partition, const std::string& handle);
void note_partition_standing(db::Connection& connection, PartitionId partition, const std::string& reason,
                             bool has_started);

/// Of one that is draining.
void amend_partition_note(db::Connection& connection, PartitionId partition, const std::string& note);

/// A fault is a setback for the partition's group.
enum class Fault : bool { no, yes };

void drain_partition(db::Connection& connection, PartitionId partition, const std::string& note = {},
                     Fault fault = Fault::no);
/// Whether a scheduler or the node itself has confirmed that none of a partition's processes is left.
enum class Processes : bool { unknown, dead };

/// The tasks that its launchers still have are lost, with `note` as the cause, as soon as they must be dead.
void end_partition(Database& database, PartitionId partition, const std::string& note,
                   Fault fault = Fault::no, Processes processes = Processes::unknown);

[[nodiscard]] std::vector<PartitionInfo> live_partitions(db::Connection& connection);
/// The latest of that user's and the shared ones, or with no user of all.
[[nodiscard]] std::vector<PartitionInfo> ended_partitions(db::Connection& connection,
                                                          const std::optional<std::string>& user, int limit);
/// Lately given up for lost, after `patience` in doubt.
[[nodiscard]] std::vector<PartitionInfo> written_off_partitions(db::Connection& connection,
                                                                const std::string& site, Duration patience);
/// Those of the tags whose partitions have ended.
[[nodiscard]] std::set<std::string> ended_tags(db::Connection& connection, std::span<const std::string> tags);
void estimate_busy_time(db::Connection& connection, std::span<PartitionInfo> partitions);

struct UsageQuery {
    std::optional<std::string> user;
    Timestamp since;  ///< Partitions that had ended by then are left out, and the others count whole.
    std::string site;
};

[[nodiscard]] std::vector<Usage> read_usage(db::Connection& connection, const UsageQuery& query);

}  // namespace htcgrid::store
