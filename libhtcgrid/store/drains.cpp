#include "libhtcgrid/store/drains.hpp"

#include <algorithm>
#include <ranges>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/store/audit.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "schemas/policy.sql.hpp"

namespace htcgrid::store {
namespace {

GatewayPolicy policy_in(const db::Rows& rows) {
    GatewayPolicy policy;
    rows.front().read(policy.version, policy.closed_message, policy.has_shares);
    return policy;
}

void check_drain_target(db::Connection& connection, const Drain& wanted) {
    if (wanted.scope == DrainScope::gateway && !wanted.name.empty())
        refuse("a drain of the gateway takes no name");
    if (wanted.scope == DrainScope::node && (wanted.name.empty() || !is_host_name(wanted.name)))
        refuse("{} is not the name of one node", quote(wanted.name));
    if (wanted.scope == DrainScope::site &&
        std::ranges::count(read_sites(connection), wanted.name, &SiteInfo::name) == 0)
        fail(ErrorKind::not_found, "there is no site {}", quote(wanted.name),
             Remedy{"see 'htcgrid site list'"});
}

}  // namespace

GatewayPolicy read_policy(db::Connection& connection) {
    return policy_in(connection.run(sql::read_policy));
}

void request_policy(db::Connection& connection, GatewayPolicy& policy) {
    connection.send_for([&policy](const db::Rows& rows) { policy = policy_in(rows); }, sql::read_policy);
}

void note_policy_change(Ledger& ledger) {
    ledger.connection().send(sql::note_policy_change);
    ledger.hint().merge({.work = true, .pending_actions = true, .partitions = true});
}

DrainList read_drains(db::Connection& connection) {
    std::vector<Drain> drains;
    for (db::Row row : connection.run(sql::read_drains)) {
        Drain& one = drains.emplace_back();
        row.read(one.scope, one.name, one.scheduler, one.reason, one.deadline, one.since, one.is_overdue);
    }
    return DrainList{std::move(drains)};
}

void drain(Database& database, const api::DrainRequest& request) {
    const Drain wanted{.scope = request.scope, .name = request.name};
    check_reason(request.reason);
    check_drain_target(database.connection(), wanted);
    std::string detail = describe_scope(wanted);
    if (request.deadline) detail += " by " + format_utc(*request.deadline);
    if (!request.reason.empty()) detail += ": " + request.reason;
    database.change([&](Ledger& ledger) {
        note_policy_change(ledger);
        ledger.connection().send(sql::put_drain, request.scope, request.name, request.reason,
                                 request.deadline);
        ledger.audit({.action = AuditAction::drain, .detail = detail});
    });
}

void close_gateway(Database& database, const std::string& message) {
    check_reason(message);
    database.change([&](Ledger& ledger) {
        ledger.connection().send(sql::set_closed_message, message);
        ledger.audit({.action = AuditAction::close_gateway, .detail = message});
    });
}

void resume(Database& database, DrainScope scope, const std::string& name) {
    const std::string target = describe_scope({.scope = scope, .name = name});
    database.change([&](Ledger& ledger) {
        db::Connection& connection = ledger.connection();
        note_policy_change(ledger);
        const bool was_drained = !connection.run(sql::remove_drain, scope, printable(name)).empty();
        const bool was_closed =
            scope == DrainScope::gateway &&
            !connection.run(sql::set_closed_message, std::optional<std::string>{}).empty();
        if (!was_drained && !was_closed)
            fail(ErrorKind::not_found, "no administrator has drained {}", target,
                 Remedy{"see 'htcgrid admin status'"});
        ledger.audit({.action = AuditAction::resume, .detail = target});
    });
}

void note_scheduler_drains(Database& database, const std::string& site,
                           const std::map<std::string, std::string>& reasons) {
    database.change([&](Ledger& ledger) {
        const db::Rows changes = ledger.connection().run(sql::replace_scheduler_drains, site,
                                                         db::column(std::views::keys(reasons), printable),
                                                         db::column(std::views::values(reasons), printable));
        if (!changes.empty()) note_policy_change(ledger);
    });
}

}  // namespace htcgrid::store
