#include "libhtcgrid/store/bans.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/auth/caller.hpp"
#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/audit.hpp"
#include "libhtcgrid/store/evictions.hpp"
#include "libhtcgrid/store/interventions.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "schemas/bans.sql.hpp"

namespace htcgrid::store {
namespace {

std::string ban_key(const std::string& name) {
    return printable(name.starts_with('/') ? auth::comparable_name(name) : name);
}

AuditEvent ban_event(AuditAction action, const api::BanRequest& request) {
    return {.action = action, .owner = request.name, .detail = request.reason};
}

int drain_batch_partitions_of(Database& database, const std::set<std::string>& owners) {
    int drained = 0;
    for (const PartitionInfo& partition : live_partitions(database.connection())) {
        if (partition.tag.empty() || partition.state == PartitionState::draining ||
            !owners.contains(partition.group.owner.value_or("")))
            continue;
        drain_partition(database.connection(), partition.id, "its work was that of a banned certificate");
        ++drained;
    }
    database.announce({.partitions = true});
    return drained;
}

}  // namespace

api::BanOutcome ban(Database& database, const api::BanRequest& request) {
    if (request.name.empty() || std::ssize(request.name) > limits::path_bytes)
        refuse("name an account, or a certificate such as '/O=Grid/CN=Ann'");
    database.change([&](Ledger& ledger) {
        ledger.connection().send(sql::put_ban, ban_key(request.name), printable(request.name), request.reason,
                                 database.requester().account);
        ledger.audit(ban_event(AuditAction::ban, request));
        // This wakes the user's waiting requests, which are then refused.
        ledger.hint().all_jobs = ledger.hint().job_ended = true;
    });
    if (auth::is_subject(request.name)) return evict_certificates(database, std::array{api::Ban{request}});
    const Eviction eviction = evict(database, request.name, cause_of_ban(request));
    return {eviction.tasks, eviction.partitions};
}

void unban(Database& database, const std::string& name) {
    database.change([&](Ledger& ledger) {
        if (ledger.connection().run(sql::remove_ban, ban_key(name)).empty())
            fail(ErrorKind::not_found, "{} is not banned", quote(name), Remedy{"see 'htcgrid admin status'"});
        ledger.audit(ban_event(AuditAction::unban, {name}));
    });
}

std::vector<api::Ban> list_bans(db::Connection& connection) {
    std::vector<api::Ban> bans;
    for (db::Row row : connection.run(sql::read_bans)) {
        api::Ban& one = bans.emplace_back();
        row.read(one.name, one.reason, one.admin, one.since);
    }
    return bans;
}

void check_not_banned(db::Connection& connection, const std::string& name) {
    const db::Rows rows = connection.run(sql::find_ban, ban_key(name));
    if (rows.empty()) return;
    api::BanRequest found;
    rows.front().read(found.name, found.reason);
    fail(ErrorKind::forbidden, "{} is banned from this gateway{}", quote(found.name),
         found.reason.empty() ? "" : fmt::format(" ({})", found.reason), Remedy{"ask its administrator"});
}

std::string cause_of_ban(const api::BanRequest& ban) {
    return fmt::format("because its {} was banned{}", ban.name.starts_with('/') ? "certificate" : "owner",
                       ban.reason.empty() ? "" : fmt::format(" ({})", ban.reason));
}

api::BanOutcome evict_certificates(Database& database, std::span<const api::Ban> bans) {
    std::map<std::string, std::string> causes;
    for (const api::Ban& one : bans) {
        if (auth::is_subject(one.name)) causes[ban_key(one.name)] = cause_of_ban(one);
    }
    api::BanOutcome outcome;
    if (causes.empty()) return outcome;
    std::set<std::string> owners;
    std::set<JobId> cancelled;
    for (db::Row row : database.connection().run(sql::list_unfinished_jobs_with_subjects)) {
        const auto cause = causes.find(ban_key(row.next<std::string>()));
        if (cause == causes.end()) continue;
        const JobId job = *cancelled.insert(row.next<JobId>()).first;
        outcome.tasks += intervene(database, job, Action::cancel, cause->second);
        owners.insert(row.next<std::string>());
    }
    std::erase_if(owners, [&](const std::string& owner) {
        const std::vector<JobId> jobs = unfinished_jobs_of(database.connection(), owner);
        return !std::ranges::includes(cancelled, jobs);
    });
    if (!owners.empty()) outcome.partitions = drain_batch_partitions_of(database, owners);
    return outcome;
}

}  // namespace htcgrid::store
