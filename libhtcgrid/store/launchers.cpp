#include "libhtcgrid/store/launchers.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/site.hpp"
#include "libhtcgrid/store/drains.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/reports.hpp"
#include "schemas/launchers.sql.hpp"

namespace htcgrid::store {
namespace {

wire::Refusal refusal(const std::string& message, bool lease_expired = false) {
    wire::Refusal reply;
    reply.set_message(message);
    reply.set_lease_expired(lease_expired);
    return reply;
}

bool is_plausible(const wire::Hello& hello) {
    try {
        check_offered(Amounts{hello.amounts()});
    } catch (const Error&) {
        return false;
    }
    return hello.cores() > 0 && hello.cores() <= limits::slots && hello.memory() >= 0 &&
           hello.memory() <= limits::node_memory && !hello.token().empty() &&
           std::ssize(hello.token()) <= limits::label_bytes &&
           std::ssize(hello.host()) <= limits::label_bytes &&
           std::ssize(hello.contact()) <= 2 * limits::label_bytes;
}

/// Reads every field of an offer except the size of its node.
Offer read_offer(db::Row& row) {
    Offer offer;
    PartitionGroup& group = offer.group;
    row.read(offer.site, group.owner, group.project, group.mode, group.queue, group.is_reserved, offer.nodes,
             offer.lifetime, offer.longest_task, group.scheduler_options, offer.command_sites);
    if (offer.longest_task) *offer.longest_task -= end_margin;
    return offer;
}

void reconcile(Ledger& ledger, const wire::Hello& hello, JoinedLauncher& joined_launcher) {
    std::set<AttemptKey> held;
    for (const wire::AttemptId& id : hello.held()) held.insert(key_of(id));
    std::vector<ReturnedClaim> unknown_to_it;
    for (db::Row row : ledger.connection().run(sql::read_claims, joined_launcher.session.launcher)) {
        HeldClaim claim;
        Resources& needs = claim.resources;
        Amounts amounts;
        row.read(claim.attempt.job, claim.attempt.index, claim.attempt.number, claim.attempt.token,
                 claim.group_number, claim.owner, claim.project, needs.cpus, needs.memory, amounts,
                 needs.mode);
        set_amounts(needs, amounts);
        if (held.erase(claim.attempt) > 0) {
            joined_launcher.claims.push_back(std::move(claim));
        } else {
            unknown_to_it.push_back({.launcher = joined_launcher.session.launcher, .attempt = claim.attempt});
        }
    }
    joined_launcher.stale.assign(held.begin(), held.end());
    take_back(ledger, unknown_to_it);
}

std::variant<JoinedLauncher, wire::Refusal> try_admit(Ledger& ledger, const wire::Hello& hello,
                                                      const LeaseTerms& terms) {
    db::Connection& connection = ledger.connection();
    const db::Rows partitions =
        connection.run(sql::check_partition, hello.partition(), sha256(hello.secret()));
    if (partitions.empty()) return refusal("no partition has that number and secret");
    db::Row partition = partitions.front();
    JoinedLauncher joined_launcher{.offer = read_offer(partition)};
    Offer& offer = joined_launcher.offer;
    offer.node = {hello.cores(), hello.memory(), Amounts{hello.amounts()}};
    if (partition.next<PartitionState>() == PartitionState::ended ||
        offer.longest_task.value_or(Duration{}) <= -end_margin)
        return refusal("its partition has ended");
    std::optional<Duration> time_left;
    Duration allocation_age{};
    if (hello.has_time_left_ms()) {
        time_left = std::chrono::milliseconds{
            std::clamp<std::int64_t>(hello.time_left_ms(), 0, in_milliseconds(limits::time))};
        offer.longest_task = std::min(offer.longest_task.value_or(Duration::max()), *time_left - end_margin);
        if (const bool is_batch_job = partition.next<bool>(); is_batch_job && offer.lifetime)
            allocation_age =
                std::max(*offer.lifetime - hand_back_time(*offer.lifetime) - *time_left, Duration{});
    }

    const auto offline_limit = offer.site == local_site ? std::nullopt : std::optional{terms.offline_limit};
    const db::Rows joined = connection.run(
        sql::join_launcher, hello.partition(), db::bytea(hello.token()), printable(hello.host()), hello.pid(),
        hello.cores(), hello.memory(), offer.node.named, terms.lease, hello.session(), time_left,
        allocation_age, printable(hello.contact()), offline_limit);
    if (joined.empty()) return refusal("its lease ran out, and its tasks went to others", true);
    joined.front().read(joined_launcher.session.launcher, joined_launcher.session.number,
                        joined_launcher.quarantine.time_left, joined_launcher.quarantine.owner);
    joined_launcher.quarantine.host = printable(hello.host());
    reconcile(ledger, hello, joined_launcher);
    ledger.hint().partitions = true;
    return joined_launcher;
}

/// Ends the launchers. With a cause their tasks count as lost, and without one as never started.
void end_launchers(Ledger& ledger, std::span<const LauncherId> launchers, const std::string& cause) {
    if (launchers.empty()) return;
    std::vector<ReturnedClaim> claims;
    for (db::Row row : ledger.connection().run(sql::end_launchers, db::column(launchers))) {
        ReturnedClaim& claim = claims.emplace_back(ReturnedClaim{.loss = cause});
        row.read(claim.launcher, claim.attempt.job, claim.attempt.index, claim.attempt.number,
                 claim.attempt.token);
    }
    take_back(ledger, claims);
    ledger.hint().partitions = true;
}

std::optional<std::string> note_if_ended(db::Connection& connection, PartitionId partition) {
    const db::Rows notes = connection.run(sql::read_end_note, partition);
    return notes.empty() ? std::nullopt : std::optional{notes.front().next<std::string>()};
}

void mark_silent(Ledger& ledger, std::span<const LauncherId> launchers) {
    if (launchers.empty()) return;
    ledger.connection().run(sql::mark_launchers_silent, db::column(launchers));
    ledger.hint().partitions = true;
}

struct NodeWithAmounts {
    LauncherId launcher{};
    std::size_t position = 0;
};

/// Only a launcher knows which devices its tasks have, so they are assumed to be packed as it would now.
void add_named_use(db::Connection& connection, std::span<const NodeWithAmounts> wanted,
                   std::span<NodeRecord> nodes) {
    if (wanted.empty()) return;
    for (db::Row row : connection.run(sql::read_named_use, db::column(wanted, &NodeWithAmounts::launcher))) {
        NodeLoad& load = nodes[wanted[row.next<std::size_t>() - 1].position].load;
        const ResourceSet size{.named = row.next<Amounts>()};
        for (int tasks = row.next<int>(); tasks > 0; --tasks) {
            load.used += size;
            load.devices.take(size, load.offer.node);
        }
    }
}

}  // namespace

std::variant<JoinedLauncher, wire::Refusal> admit(Database& database, const wire::Hello& hello,
                                                  const LeaseTerms& terms) {
    if (!is_plausible(hello))
        return refusal(fmt::format(
            "it does not describe its node properly: the limits are {0} slots, {0} GPUs and {1} of memory",
            with_commas(limits::slots), format_size(limits::node_memory)));
    std::variant<JoinedLauncher, wire::Refusal> outcome;
    database.change([&](Ledger& ledger) { outcome = try_admit(ledger, hello, terms); });
    return outcome;
}

void confirm_death(Database& database, const wire::Hello& hello) {
    if (hello.token().empty()) return;
    database.change([&](Ledger& ledger) {
        db::Connection& connection = ledger.connection();
        if (connection.run(sql::check_partition, hello.partition(), sha256(hello.secret())).empty()) return;
        const auto dead =
            connection.run(sql::lock_dead_launchers, hello.partition(), db::bytea(hello.token()))
                .first_column<LauncherId>();
        end_launchers(ledger, dead,
                      note_if_ended(connection, PartitionId{hello.partition()}).value_or("its process died"));
    });
}

void lock_sessions(db::Connection& connection, std::span<const LauncherSession> sessions,
                   LockedSessions& current) {
    current.clear();
    if (sessions.empty()) return;
    std::map<LauncherId, int> numbers;
    for (const auto& [launcher, number] : sessions) numbers[launcher] = number;
    const auto read = [&current, numbers](const db::Rows& rows) {
        for (db::Row row : rows) {
            const auto launcher = row.next<LauncherId>();
            if (row.next<int>() == numbers.at(launcher)) row.read(current[launcher]);
        }
    };
    connection.send_for(read, sql::lock_sessions, db::column(sessions, &LauncherSession::launcher));
}

Renewal renew_leases(db::Connection& connection, std::span<const Lease> leases) {
    std::vector<LauncherSession> sessions;
    sessions.reserve(leases.size());
    for (const Lease& lease : leases) sessions.push_back(lease.session);
    Renewal renewal;
    connection.transact([&] {
        lock_sessions(connection, sessions, renewal.current);
        connection.wait();
        std::vector<Lease> current;
        std::ranges::copy_if(leases, std::back_inserter(current), [&](const Lease& lease) {
            return renewal.current.contains(lease.session.launcher);
        });
        connection
            .run(sql::renew_leases,
                 db::column(current, [](const Lease& lease) { return lease.session.launcher; }),
                 db::column(current, &Lease::left))
            .front()
            .read(renewal.time);
    });
    return renewal;
}

int expire_leases(Database& database) {
    std::vector<LauncherId> expired;
    database.change([&](Ledger& ledger) {
        expired = ledger.connection().run(sql::lock_expired_launchers).first_column<LauncherId>();
        mark_silent(ledger, expired);
    });
    return static_cast<int>(expired.size());
}

std::vector<SilentLauncherRecord> read_silent_launchers(db::Connection& connection) {
    std::vector<SilentLauncherRecord> launchers;
    for (db::Row row : connection.run(sql::read_silent_launchers)) {
        auto& [session, partition, offline_limit, tasks] = launchers.emplace_back();
        row.read(session.launcher, session.number, partition, offline_limit, tasks);
    }
    return launchers;
}

void write_off_launcher(Database& database, const LauncherSession& session) {
    database.change([&](Ledger& ledger) {
        const db::Rows locked =
            ledger.connection().run(sql::lock_silent_launcher, session.launcher, session.number);
        if (locked.empty()) return;
        const auto note = note_if_ended(ledger.connection(), locked.front().next<PartitionId>());
        end_launchers(ledger, {&session.launcher, 1},
                      note.value_or("it was out of contact for longer than the setting offline_limit"));
    });
}

void retire_launcher(Ledger& ledger, LauncherId launcher) {
    end_launchers(ledger, {&launcher, 1}, "");
}

void lose_launchers_of(Ledger& ledger, PartitionId partition, const std::string& cause) {
    end_launchers(
        ledger,
        ledger.connection().run(sql::lock_launchers_of_partition, partition).first_column<LauncherId>(),
        cause.empty() ? "its partition ended" : cause);
}

void silence_launchers_of(Ledger& ledger, PartitionId partition) {
    mark_silent(
        ledger,
        ledger.connection().run(sql::lock_launchers_of_partition, partition).first_column<LauncherId>());
}

std::vector<ClaimWithPendingAction> read_pending_actions(db::Connection& connection) {
    std::vector<ClaimWithPendingAction> claims;
    for (db::Row row : connection.run(sql::read_pending_actions)) {
        ClaimWithPendingAction& claim = claims.emplace_back();
        row.read(claim.launcher, claim.attempt.job, claim.attempt.index, claim.attempt.number,
                 claim.attempt.token, claim.pending_action);
    }
    return claims;
}

std::vector<RenewedClaim> read_renewals(db::Connection& connection, std::optional<Duration> within) {
    std::vector<RenewedClaim> claims;
    for (db::Row row : connection.run(sql::read_renewals, within)) {
        auto& [launcher, attempt, sealed_proxy] = claims.emplace_back();
        row.read(launcher, attempt.job, attempt.index, attempt.number, attempt.token, sealed_proxy);
    }
    return claims;
}

std::vector<NodeFailureStats> read_node_failure_stats(db::Connection& connection, LauncherId suspect,
                                                      std::span<const JobId> jobs, Duration proof_time) {
    std::vector<NodeFailureStats> stats;
    for (db::Row row : connection.run(sql::read_node_failure_stats, suspect, db::column(jobs), proof_time)) {
        NodeFailureStats& entry = stats.emplace_back();
        row.read(entry.good, entry.bad);
    }
    return stats;
}

std::optional<std::string> quarantine_launcher(Database& database, LauncherId launcher, Duration time,
                                               const std::optional<std::string>& owner) {
    const db::Rows rows = database.connection().run(sql::quarantine_launcher, launcher, time, owner);
    database.announce({.partitions = true});
    return rows.empty() ? owner : rows.front().next<std::optional<std::string>>();
}

std::vector<NodeRecord> read_nodes(db::Connection& connection) {
    std::vector<NodeRecord> nodes;
    std::vector<NodeWithAmounts> with_amounts;
    const DrainList drains = read_drains(connection);
    for (db::Row row : connection.run(sql::read_nodes)) {
        NodeRecord& node = nodes.emplace_back(NodeRecord{.load = {.offer = read_offer(row)}});
        ResourceSet& used = node.load.used;
        ResourceSet& size = node.load.offer.node;
        const auto launcher = row.next<LauncherId>();
        row.read(size.cores, size.memory, size.named, node.partition, node.quarantine.host,
                 node.quarantine.time_left, node.quarantine.owner, used.cores, used.memory, node.tasks,
                 node.is_draining);
        const std::string& site = node.load.offer.site;
        if (const Drain* const drain = drains.find(site, node.quarantine.host)) node.drain = *drain;
        node.is_drained_by_scheduler = drains.is_drained_by_scheduler(site, node.quarantine.host);
        if (!size.named.empty()) with_amounts.push_back({launcher, nodes.size() - 1});
    }
    add_named_use(connection, with_amounts, nodes);
    return nodes;
}

}  // namespace htcgrid::store
