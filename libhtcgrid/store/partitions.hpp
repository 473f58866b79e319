// The life of a partition. At a batch site it is first ordered, then marked as being submitted, and only then
// sent to the scheduler.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Adds a partition whose time limit runs from now. Only a digest of its secret is kept.
[[nodiscard]] PartitionId add_partition(db::Connection& connection, const std::string& site,
                                        const PartitionGroup& group, std::optional<Duration> time_limit,
                                        const std::string& secret);

/// Stores the intent to submit a partition, under a new tag.
void order_partition(db::Connection& connection, const PartitionOrder& order);
/// Returns true for exactly one caller, which may then submit the partition to the scheduler.
[[nodiscard]] bool begin_submission(db::Connection& connection, PartitionId partition,
                                    const std::string& secret, const std::string& directory);
/// Ends an order, unless its submission has begun.
void drop_unsent_partition(db::Connection& connection, PartitionId partition, const std::string& note);
void note_uncertain_submission(db::Connection& connection, PartitionId partition, const std::string& note);
void note_partition_handle(db::Connection& connection, PartitionId partition, const std::string& handle);
void note_scheduler_status(db::Connection& connection, PartitionId partition, const std::string& reason,
                           bool has_started);

/// Replaces the note of a partition that is draining.
void amend_partition_note(db::Connection& connection, PartitionId partition, const std::string& note);

/// A fault starts or lengthens the submit backoff of the partition's group.
enum class Fault : bool { no, yes };

void drain_partition(db::Connection& connection, PartitionId partition, const std::string& note = {},
                     Fault fault = Fault::no);
/// Whether a scheduler or the node itself has confirmed that none of a partition's processes is left.
enum class Processes : bool { unknown, dead };

/// Ends the partition. The tasks that its launchers still have are lost, with `note` as the cause, as soon as
/// they must be dead.
void end_partition(Database& database, PartitionId partition, const std::string& note,
                   Fault fault = Fault::no, Processes processes = Processes::unknown);
/// This does the same within a transaction.
void end_partition(Ledger& ledger, PartitionId partition, const std::string& note,
                   Processes processes = Processes::unknown);

[[nodiscard]] std::vector<PartitionInfo> live_partitions(db::Connection& connection);
/// Returns the latest ended partitions of that user and the shared ones or, with no user, of everybody.
[[nodiscard]] std::vector<PartitionInfo> ended_partitions(db::Connection& connection,
                                                          const std::optional<std::string>& user, int limit);
/// Returns the partitions that were recently given up as lost, after their submission had been uncertain for
/// `timeout`.
[[nodiscard]] std::vector<PartitionInfo> written_off_partitions(db::Connection& connection,
                                                                const std::string& site, Duration timeout);
/// Returns those of the tags whose partitions have ended.
[[nodiscard]] std::set<std::string> ended_tags(db::Connection& connection, std::span<const std::string> tags);
void estimate_busy_time(db::Connection& connection, std::span<PartitionInfo> partitions);

struct UsageQuery {
    std::optional<std::string> user;
    Timestamp since;  ///< Partitions that had ended by then are left out, and the others count whole.
    std::string site;
};

[[nodiscard]] std::vector<Usage> read_usage(db::Connection& connection, const UsageQuery& query);

}  // namespace htcgrid::store
