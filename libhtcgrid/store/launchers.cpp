#include "libhtcgrid/store/launchers.hpp"

#include <algorithm>

#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/reports.hpp"
#include "libhtcgrid/system/crypto.hpp"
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
    return hello.cores() > 0 && hello.cores() <= limits::slots && hello.memory() >= 0 && hello.gpus() >= 0 &&
           !hello.token().empty() && std::ssize(hello.token()) <= limits::label_bytes &&
           std::ssize(hello.host()) <= limits::label_bytes;
}

std::optional<Duration> longest_task_in(std::optional<Duration> time_left) {
    return time_left ? std::optional{*time_left - end_margin} : std::nullopt;
}

void reconcile(Ledger& ledger, const wire::Hello& hello, Admission& admission) {
    std::set<AttemptKey> held;
    for (const wire::AttemptId& id : hello.held()) held.insert(key_of(id));
    std::vector<Handback> unknown_to_it;
    for (db::Row row : ledger.connection().run(sql::read_claims, admission.session.launcher)) {
        HeldClaim claim;
        Resources& needs = claim.resources;
        row.read(claim.attempt.job, claim.attempt.index, claim.attempt.number, claim.owner, needs.cpus,
                 needs.memory, needs.gpus, needs.mode);
        if (held.erase(claim.attempt) > 0) {
            admission.claims.push_back(std::move(claim));
        } else {
            unknown_to_it.push_back({.launcher = admission.session.launcher, .attempt = claim.attempt});
        }
    }
    admission.stale.assign(held.begin(), held.end());
    take_back(ledger, unknown_to_it);
}

std::variant<Admission, wire::Refusal> try_admit(Ledger& ledger, const wire::Hello& hello, Duration lease) {
    db::Connection& connection = ledger.connection();
    const db::Rows partitions =
        connection.run(sql::check_partition, hello.partition(), sha256(hello.secret()));
    if (partitions.empty()) return refusal("no partition has that number and secret");
    Admission admission{.offer = {.node = {hello.cores(), hello.memory(), hello.gpus()}}};
    Offer& offer = admission.offer;
    PartitionState state{};
    std::optional<Duration> time_left;
    partitions.front().read(state, offer.site, offer.group.owner, offer.group.project, offer.group.mode,
                            time_left);
    if (state == PartitionState::ended || (time_left && *time_left <= Duration{})) {
        return refusal("its partition has ended");
    }
    offer.longest_task = longest_task_in(time_left);

    const db::Rows joined = connection.run(sql::join_launcher, hello.partition(), db::bytea(hello.token()),
                                           printable(hello.host()), hello.pid(), hello.cores(),
                                           hello.memory(), hello.gpus(), lease, hello.session());
    if (joined.empty()) return refusal("its lease ran out, and its tasks went to others", true);
    joined.front().read(admission.session.launcher, admission.session.number);
    reconcile(ledger, hello, admission);
    ledger.hint().partitions = true;
    return admission;
}

/// With a cause their tasks count as lost, and without one as never started.
void end_launchers(Ledger& ledger, std::span<const LauncherId> launchers, const std::string& cause) {
    if (launchers.empty()) return;
    std::vector<Handback> claims;
    for (db::Row row : ledger.connection().run(sql::end_launchers, db::column(launchers))) {
        Handback& claim = claims.emplace_back(Handback{.loss = cause});
        row.read(claim.launcher, claim.attempt.job, claim.attempt.index, claim.attempt.number);
    }
    take_back(ledger, claims);
    ledger.hint().partitions = true;
}

}  // namespace

std::variant<Admission, wire::Refusal> admit(Database& database, const wire::Hello& hello, Duration lease) {
    if (!is_plausible(hello)) return refusal("it does not describe its node properly");
    std::variant<Admission, wire::Refusal> verdict;
    database.change([&](Ledger& ledger) { verdict = try_admit(ledger, hello, lease); });
    return verdict;
}

std::set<LauncherId> lock_sessions(db::Connection& connection, std::span<const Session> sessions) {
    if (sessions.empty()) return {};
    const auto current = connection
                             .run(sql::lock_sessions, db::column(sessions, &Session::launcher),
                                  db::column(sessions, &Session::number))
                             .first_column<LauncherId>();
    return {current.begin(), current.end()};
}

Renewal renew_leases(db::Connection& connection, std::span<const Lease> leases) {
    std::vector<Session> sessions;
    sessions.reserve(leases.size());
    for (const Lease& lease : leases) sessions.push_back(lease.session);
    Renewal renewal;
    connection.transact([&] {
        renewal.current = lock_sessions(connection, sessions);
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
        end_launchers(ledger, expired, "it was silent until its lease ran out");
    });
    return static_cast<int>(expired.size());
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

std::vector<WishedClaim> read_wishes(db::Connection& connection) {
    std::vector<WishedClaim> claims;
    for (db::Row row : connection.run(sql::read_wishes)) {
        WishedClaim& claim = claims.emplace_back();
        row.read(claim.launcher, claim.attempt.job, claim.attempt.index, claim.attempt.number, claim.wish);
    }
    return claims;
}

Offer read_offer(db::Row& row) {
    Offer offer;
    row.read(offer.site, offer.group.owner, offer.group.project, offer.group.mode, offer.node.cores,
             offer.node.memory, offer.node.gpus);
    offer.longest_task = longest_task_in(row.next<std::optional<Duration>>());
    return offer;
}

std::vector<NodeRecord> read_nodes(db::Connection& connection) {
    std::vector<NodeRecord> nodes;
    for (db::Row row : connection.run(sql::read_nodes)) {
        NodeRecord& node = nodes.emplace_back(NodeRecord{.load = {.offer = read_offer(row)}});
        Capacity& used = node.load.used;
        row.read(node.partition, used.cores, used.memory, used.gpus, node.tasks, node.is_draining);
    }
    return nodes;
}

}  // namespace htcgrid::store
