#include "libhtcgrid/store/partitions.hpp"

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/launchers.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/partitions.sql.hpp"
#include "schemas/usage.sql.hpp"

namespace htcgrid::store {
namespace {

/// A tag is 15 letters and digits and starts with a letter, which every scheduler accepts as a name.
std::string new_tag() {
    return "htc" + random_token().substr(0, 12);
}

std::vector<PartitionInfo> read_partitions(db::Connection& connection, const db::Rows& ids) {
    std::vector<PartitionInfo> partitions;
    if (ids.empty()) return partitions;
    for (db::Row row : connection.run(sql::read_partitions, db::column(ids.first_column<PartitionId>()))) {
        PartitionInfo& it = partitions.emplace_back();
        row.read(it.id, it.site, it.state, it.handle, it.group.owner, it.group.project, it.group.mode,
                 it.group.queue, it.group.is_reserved, it.job, it.placement);
        const auto cores = row.next<int>();
        const auto ranks = row.next<int>();
        it.ranks = ranks > 0 ? ranks : cores;
        it.cores_per_rank = cores / it.ranks;
        row.read(it.tag, it.nodes, it.cores, it.directory, it.reason, it.note, it.has_failed, it.time_limit,
                 it.age, it.time_left, it.since_submission, it.run_time, it.joined, it.finished_tasks,
                 it.has_had_tasks, it.idle_time, it.ordered, it.started, it.ended, it.begin,
                 it.group.scheduler_options);
    }
    return partitions;
}

void record_partition_failure(db::Connection& connection, PartitionId partition) {
    if (!connection.run(sql::mark_partition_failed, partition).empty())
        connection.run(sql::extend_submit_backoff, partition);
}

PartitionInfo* find_in(std::span<PartitionInfo> partitions, PartitionId id) {
    const auto found = std::ranges::lower_bound(partitions, id, {}, &PartitionInfo::id);
    return found == partitions.end() || found->id != id ? nullptr : &*found;
}

void add_node(PartitionInfo& partition, const NodeRecord& node) {
    const ResourceSet& size = node.load.offer.node;
    ResourceSet used = node.load.used;
    used.cores = std::min(used.cores, size.cores);
    // Launchers that were started by hand may each have an allocation that ends before their ticket.
    if (const auto longest = node.load.offer.longest_task; longest && partition.site == manual_site)
        partition.time_left =
            std::max(partition.launchers == 0 ? Duration{} : partition.time_left.value_or(Duration{}),
                     *longest + end_margin);
    ++partition.launchers;
    partition.capacity += size;
    partition.used += used;
    partition.tasks += node.tasks;
    partition.largest_node.raise_to(size);
    if (node.is_drained_by_scheduler) ++partition.drained_by_scheduler;
    if (node.drain) {
        partition.drained_free_cores += size.cores - used.cores;
        return;
    }
    const bool is_quarantined = node.quarantine.time_left > Duration{};
    if (is_quarantined && !node.quarantine.owner) return partition.quarantined.push_back(node.quarantine);
    partition.open_nodes.push_back({size, used, is_quarantined ? node.quarantine.owner : std::nullopt});
}

}  // namespace

PartitionId add_partition(db::Connection& connection, const std::string& site, const PartitionGroup& group,
                          std::optional<Duration> time_limit, const std::string& secret) {
    return connection
        .run(sql::add_partition, site, sha256(secret), group.owner, group.project, group.mode,
             group.is_reserved, time_limit)
        .front()
        .next<PartitionId>();
}

void order_partition(db::Connection& connection, const PartitionOrder& order) {
    const PartitionGroup& group = order.group;
    connection.run(sql::order_partition, order.site, group.owner, group.project, group.mode, group.queue,
                   order.job, order.nodes, order.cores, order.time, new_tag(), group.is_reserved,
                   group.scheduler_options);
}

bool begin_submission(db::Connection& connection, PartitionId partition, const std::string& secret,
                      const std::string& directory) {
    return !connection.run(sql::begin_submission, partition, sha256(secret), db::bytea(directory)).empty();
}

void drop_unsent_partition(db::Connection& connection, PartitionId partition, const std::string& note) {
    connection.run(sql::drop_unsent_partition, partition, note);
}

void note_uncertain_submission(db::Connection& connection, PartitionId partition, const std::string& note) {
    connection.run(sql::note_uncertain_submission, partition, printable(note));
}

void note_partition_handle(db::Connection& connection, PartitionId partition, const std::string& handle) {
    connection.run(sql::note_partition_handle, partition, printable(handle));
}

void note_scheduler_status(db::Connection& connection, PartitionId partition, const std::string& reason,
                           bool has_started) {
    connection.run(sql::note_scheduler_status, partition, printable(reason), has_started);
}

void amend_partition_note(db::Connection& connection, PartitionId partition, const std::string& note) {
    connection.run(sql::amend_partition_note, partition, printable(note));
}

void drain_partition(db::Connection& connection, PartitionId partition, const std::string& note,
                     Fault fault) {
    connection.run(sql::drain_partition, partition, printable(note));
    if (fault == Fault::yes) record_partition_failure(connection, partition);
}

void end_partition(Database& database, PartitionId partition, const std::string& note, Fault fault,
                   Processes processes) {
    database.change([&](Ledger& ledger) {
        if (fault == Fault::yes) record_partition_failure(ledger.connection(), partition);
        end_partition(ledger, partition, note, processes);
    });
}

void end_partition(Ledger& ledger, PartitionId partition, const std::string& note, Processes processes) {
    ledger.connection().run(sql::end_partition, partition, printable(note));
    if (processes == Processes::dead) {
        lose_launchers_of(ledger, partition, note);
    } else {
        silence_launchers_of(ledger, partition);
    }
    ledger.hint().partitions = true;
}

std::vector<PartitionInfo> live_partitions(db::Connection& connection) {
    std::vector<PartitionInfo> partitions;
    connection.read_consistently([&] {
        partitions = read_partitions(connection, connection.run(sql::list_live_partitions));
        for (const NodeRecord& node : read_nodes(connection)) {
            if (PartitionInfo* const partition = find_in(partitions, node.partition))
                add_node(*partition, node);
        }
        for (const SilentLauncherRecord& launcher : read_silent_launchers(connection)) {
            if (PartitionInfo* const partition = find_in(partitions, launcher.partition)) {
                ++partition->silent_launchers;
                partition->tasks += launcher.tasks;
            }
        }
    });
    return partitions;
}

std::vector<PartitionInfo> ended_partitions(db::Connection& connection,
                                            const std::optional<std::string>& user, int limit) {
    return read_partitions(connection, connection.run(sql::list_ended_partitions, user, limit));
}

std::vector<PartitionInfo> written_off_partitions(db::Connection& connection, const std::string& site,
                                                  Duration timeout) {
    return read_partitions(connection, connection.run(sql::list_written_off_partitions, site, timeout));
}

std::set<std::string> ended_tags(db::Connection& connection, std::span<const std::string> tags) {
    if (tags.empty()) return {};
    const auto ended = connection.run(sql::find_ended_tags, db::column(tags)).first_column<std::string>();
    return {ended.begin(), ended.end()};
}

void estimate_busy_time(db::Connection& connection, std::span<PartitionInfo> partitions) {
    for (db::Row row : connection.run(sql::estimate_busy_time)) {
        if (PartitionInfo* const partition = find_in(partitions, row.next<PartitionId>()))
            row.read(partition->busy_time);
    }
}

std::vector<Usage> read_usage(db::Connection& connection, const UsageQuery& query) {
    std::vector<Usage> entries;
    for (db::Row row : connection.run(sql::read_usage, query.user, query.since, query.site)) {
        Usage& usage = entries.emplace_back();
        row.read(usage.user, usage.project, usage.tasks);
        for (double* const hours : {&usage.used_core_hours, &usage.idle_core_hours})
            *hours = core_hours(row.next<std::int64_t>(), std::chrono::milliseconds{1});
    }
    return entries;
}

}  // namespace htcgrid::store
