#include "server/api/admin_routes.hpp"

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/switch_policy.hpp"
#include "libhtcgrid/store/access.hpp"
#include "libhtcgrid/store/accounting.hpp"
#include "libhtcgrid/store/audit.hpp"
#include "libhtcgrid/store/bans.hpp"
#include "libhtcgrid/store/drains.hpp"
#include "libhtcgrid/store/interventions.hpp"
#include "libhtcgrid/store/launchers.hpp"
#include "libhtcgrid/store/service_health.hpp"
#include "libhtcgrid/store/shares.hpp"
#include "libhtcgrid/store/status.hpp"

namespace htcgrid::server {
namespace {

/// A mistyped name would leave the user or group that was meant as it is, and seem to have worked.
void check_holder_exists(const Call& call, const ShareHolder& holder) {
    if (holder.kind == ShareKind::group && !find_group(holder.name.c_str()))
        fail(ErrorKind::not_found, "this host knows no group {}", quote(holder.name));
    if (holder.kind != ShareKind::user || holder.name == each_user || find_account(holder.name)) return;
    // An account that has been deleted may still have jobs.
    if (store::list_jobs(call.connection, printable(holder.name), {.limit = 1}).empty())
        fail(ErrorKind::not_found, "this host knows no account {}", quote(holder.name));
}

api::BanRequest ban_request_of(const Call& call) {
    auto request = api::parse_request<api::BanRequest>(call.body);
    if (request.name.empty()) refuse("name an account, or the name in a certificate");
    store::check_reason(request.reason);
    return request;
}

}  // namespace

Response intervene(Call& call) {
    const std::string reason = optional_body<api::AdminReason>(call).reason;
    store::check_reason(reason);
    const JobStatus job = store::job_statuses(call.connection, std::nullopt, std::array{call.job()}).front();
    const std::string cause =
        reason.empty() ? "by an administrator" : fmt::format("by an administrator ({})", reason);
    return json(
        api::Affected{store::intervene(call.database, job.id, parse_name<Action>(call.last_segment), cause)});
}

Response show_admin_status(Call& call) {
    api::AdminStatus status{.closed = store::read_policy(call.connection).closed_message,
                            .bans = store::list_bans(call.connection)};
    if (const std::vector<Outage> outages = current_outages(call.context, call.connection); !outages.empty())
        status.problem = explain_outages(outages, call.context.is_site_mode);
    for (const Outage role : {Outage::dispatcher, Outage::controller})
        status.services.push_back(
            {std::string{name_of(role)},
             store::count_working_copies(call.connection, call.context.settings->lease, role)});
    const std::vector<store::NodeRecord> nodes = store::read_nodes(call.connection);
    const DrainList drains = store::read_drains(call.connection);
    for (const Drain& one : drains.all()) {
        api::DrainStatus progress{one};
        for (const store::NodeRecord& node : nodes) {
            if (!node.drain || !one.covers(node.load.offer.site, node.quarantine.host)) continue;
            ++progress.nodes;
            progress.tasks += node.tasks;
        }
        // A scheduler may have drained hundreds of nodes on which we have nothing.
        if (one.scheduler.empty() || progress.nodes > 0) status.drains.push_back(std::move(progress));
    }
    return json(status);
}

Response ban(Call& call) {
    const api::BanRequest request = ban_request_of(call);
    if (call.context.is_admin(request.name))
        refuse("{} is an administrator, and cannot be banned{}", quote(request.name),
               std::ranges::count(call.context.settings->service.admins, request.name) > 0
                   ? ": take it out of the setting admins first"
                   : "");
    if (request.name == each_user) refuse("name one account: 'htcgrid admin close' refuses everybody's jobs");
    if (!auth::is_subject(request.name)) check_holder_exists(call, {ShareKind::user, request.name});
    return json(store::ban(call.database, request));
}

Response unban(Call& call) {
    store::unban(call.database, ban_request_of(call).name);
    return {.body = "{}"};
}

Response drain(Call& call) {
    store::drain(call.database, optional_body<api::DrainRequest>(call));
    return {.body = "{}"};
}

Response close_gateway(Call& call) {
    store::close_gateway(call.database, optional_body<api::AdminReason>(call).reason);
    return {.body = "{}"};
}

Response resume(Call& call) {
    const auto request = optional_body<api::DrainRequest>(call);
    store::resume(call.database, request.scope, request.name);
    return {.body = "{}"};
}

Response reload_settings(Call& call) {
    try {
        call.context.settings.reload();
    } catch (const Error& error) {
        store::audit(call.database, {.action = AuditAction::reload, .detail = error.what()});
        throw;
    }
    store::audit(call.database, {.action = AuditAction::reload});
    call.database.announce({.settings = true});
    return {.body = "{}"};
}

Response list_access(Call& call) {
    return json(store::list_access(call.connection, optional_body<api::AccessFilter>(call)));
}

Response revoke_access(Call& call) {
    return json(store::revoke_access(call.database, optional_body<api::AccessFilter>(call)));
}

Response list_shares(Call& call) {
    return json(store::list_shares(call.connection, call.context.settings->share_half_life));
}

Response put_share(Call& call) {
    const auto request = api::parse_request<api::ShareRequest>(call.body);
    validate(request);
    check_holder_exists(call, request);
    for (const std::string& member : request.members) {
        const bool is_group = member.starts_with('@');
        check_holder_exists(call,
                            {is_group ? ShareKind::group : ShareKind::user, member.substr(is_group ? 1 : 0)});
    }
    store::put_share(call.database, request, call.context.settings->share_half_life);
    return {.body = "{}"};
}

Response remove_share(Call& call) {
    store::remove_share(call.database, api::parse_request<ShareHolder>(call.body));
    return {.body = "{}"};
}

Response read_audit_log(Call& call) {
    const auto query = optional_body<api::AuditQuery>(call);
    const api::AuditPage page = store::read_audit_log(call.connection, query);
    if (page.entries.empty() && query.after == 0) check_user_of_empty_answer(query.user);
    return json(page);
}

Response read_accounting(Call& call) {
    const auto query = optional_body<api::AccountingQuery>(call);
    const api::AccountingPage page = store::read_job_records(call.connection, query);
    if (page.records.empty() && !query.after) check_user_of_empty_answer(query.user);
    return json(page);
}

}  // namespace htcgrid::server
