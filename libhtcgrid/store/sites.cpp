#include "libhtcgrid/store/sites.hpp"

#include <algorithm>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/store/launchers.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "schemas/sites.sql.hpp"

namespace htcgrid::store {

void put_site(db::Connection& connection, const SiteInfo& site) {
    connection.run(sql::put_site, site.name, site.scheduler, site.node.cores, site.node.memory,
                   site.node.gpus, site.time_limit);
}

std::vector<SiteInfo> read_sites(db::Connection& connection) {
    std::vector<SiteInfo> sites;
    for (db::Row row : connection.run(sql::read_sites)) {
        SiteInfo& site = sites.emplace_back();
        row.read(site.name, site.scheduler, site.node.cores, site.node.memory, site.node.gpus,
                 site.time_limit);
    }
    return sites;
}

void check_fits_somewhere(db::Connection& connection, const Demand& demand) {
    const std::vector<SiteInfo> sites = read_sites(connection);
    if (!demand.site.empty() && std::ranges::count(sites, demand.site, &SiteInfo::name) == 0) {
        refuse("there is no site {}: 'htcgrid info' shows the sites", quote(demand.site));
    }
    if (demand.resources.nodes > 1) refuse("no site gives a task more than one node: leave out --nodes");
    std::vector<Offer> offers;
    for (const SiteInfo& site : sites) {
        if (site.node.cores == 0 || (!demand.site.empty() && demand.site != site.name)) continue;
        Offer& offer = offers.emplace_back(Offer{.site = site.name, .node = site.node});
        if (site.time_limit) offer.longest_task = *site.time_limit - partition_overhead;
    }
    // With no site to judge by, the job waits for whatever launcher is started by hand.
    if (!explain_misfit(demand, offers)) return;
    for (db::Row row : connection.run(sql::read_hand_started_nodes)) offers.push_back(read_offer(row));
    if (const auto misfit = explain_misfit(demand, offers)) refuse("this job could never run: {}", *misfit);
}

PartitionId add_partition(db::Connection& connection, const std::string& site, const Group& group,
                          std::optional<Duration> time_limit, const std::string& secret) {
    return connection
        .run(sql::add_partition, site, sha256(secret), group.owner, group.project, group.mode, time_limit)
        .front()
        .next<PartitionId>();
}

void note_partition_handle(db::Connection& connection, PartitionId partition, const std::string& handle) {
    connection.run(sql::note_partition_handle, partition, handle);
}

void drain_partition(db::Connection& connection, PartitionId partition) {
    connection.run(sql::drain_partition, partition);
}

void end_partition(Database& database, PartitionId partition, const std::string& note) {
    database.change([&](Ledger& ledger) {
        ledger.connection().run(sql::end_partition, partition, printable(note));
        lose_launchers_of(ledger, partition, note);
        ledger.hint().partitions = true;
    });
}

std::vector<PartitionInfo> live_partitions(db::Connection& connection) {
    std::vector<PartitionInfo> partitions;
    std::vector<NodeRecord> nodes;
    connection.read_consistently([&] {
        for (db::Row row : connection.run(sql::read_live_partitions)) {
            PartitionInfo& partition = partitions.emplace_back();
            row.read(partition.id, partition.site, partition.state, partition.handle, partition.was_joined,
                     partition.age, partition.time_left);
        }
        nodes = read_nodes(connection);
    });
    for (const NodeRecord& node : nodes) {
        const auto partition = std::ranges::lower_bound(partitions, node.partition, {}, &PartitionInfo::id);
        if (partition == partitions.end() || partition->id != node.partition) continue;
        ++partition->launchers;
        partition->capacity += node.load.offer.node;
        partition->busy_cores += std::min(node.load.used.cores, node.load.offer.node.cores);
        partition->tasks += node.tasks;
    }
    return partitions;
}

SiteFailures recent_failures(db::Connection& connection, const std::string& site) {
    const db::Rows rows = connection.run(sql::read_recent_failures, site);
    SiteFailures failures{.in_a_row = rows.size()};
    if (!rows.empty()) rows.front().read(failures.last_note, failures.since_last);
    return failures;
}

}  // namespace htcgrid::store
