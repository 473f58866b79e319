#include "server/api/site_routes.hpp"

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/config/ticket.hpp"
#include "libhtcgrid/store/access.hpp"
#include "libhtcgrid/store/allocations.hpp"
#include "libhtcgrid/store/forecasts.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/pools.hpp"
#include "libhtcgrid/store/sites.hpp"

namespace htcgrid::server {
namespace {

void check_ticket(const Call& call, const api::TicketRequest& request) {
    if (request.time <= Duration{} || request.time > limits::time)
        refuse("a ticket's time must be between 0 and {} days", limits::time.count());
    if (const std::string project = request.project.value_or("");
        std::ssize(project) > limits::label_bytes || printable(project) != project)
        refuse("a project is one line of at most {} bytes", limits::label_bytes);
    const auto is_theirs = [&](const PartitionInfo& partition) {
        return partition.site == manual_site && partition.group.owner == call.owner;
    };
    if (std::ranges::count_if(store::live_partitions(call.connection), is_theirs) >= limits::tickets_per_user)
        fail(ErrorKind::too_large, "the limit is {} tickets that have not expired", limits::tickets_per_user,
             Remedy{"use one of them again"});
}

void check_allocation(const Call& call, const api::AllocationRequest& request) {
    if (call.context.is_site_mode)
        refuse("only a personal gateway runs tasks in a batch job of the user's own");
    if (request.secret.size() < random_token().size() || !is_alphanumeric(request.secret, ""))
        refuse("the secret must be at least {} letters and digits", random_token().size());
    if (!std::ranges::all_of(request.sites, is_command_site))
        refuse("each site must begin with {}-", allocation_site);
    if (request.nodes < 1 || request.nodes > limits::nodes)
        refuse("nodes must be from 1 to {}", with_commas(limits::nodes));
    if (request.time && (request.time <= Duration{} || request.time > limits::time))
        refuse("the time must be between 0 and {} days", limits::time.count());
}

}  // namespace

void hide_other_users_partitions(const Call& call, std::vector<PartitionInfo>& partitions) {
    const std::optional<std::string> user = call.visible_owner();
    std::erase_if(partitions, [&](const PartitionInfo& partition) {
        return user && partition.group.owner && partition.group.owner != user;
    });
}

Response list_sites(Call& call) {
    api::SiteList list{store::read_sites(call.connection)};
    store::add_waits(call.connection, list.sites);
    return json(list);
}

Response define_site(Call& call) {
    auto site = api::parse_request<SiteDefinition>(call.body);
    site.name = call.path_argument;
    check_suits_mode(site, call.context.is_site_mode);
    call.audited({.action = AuditAction::site, .detail = fmt::format("{}: defined", site.name)},
                 [&] { store::define_site(call.database, site); });
    return {.body = "{}"};
}

Response show_site_example(Call& call) {
    return json(store::read_site_example(call.connection, printable(call.path_argument)));
}

Response remove_site(Call& call) {
    call.audited({.action = AuditAction::site, .detail = fmt::format("{}: removed", call.path_argument)},
                 [&] { store::remove_site(call.database, printable(call.path_argument)); });
    return {.body = "{}"};
}

Response test_site(Call& call) {
    auto request = optional_body<api::TrialRequest>(call);
    request.site = call.path_argument;
    request.project = call.caller.project_for(request.project);
    return json(api::Submitted{
        store::submit_trial(call.database, call.owner, request, call.submit_settings()), true});
}

Response list_pools(Call& call) {
    return json(api::PoolList{store::list_pools(call.connection)});
}

Response set_pool(Call& call) {
    const auto request = api::parse_request<api::PoolRequest>(call.body);
    if (!request.amount) refuse("the body must give the pool's amount");
    const double amount = request.amount.value_or(0);
    call.audited(
        {.action = AuditAction::pool, .detail = fmt::format("{}: set to {}", call.path_argument, amount)},
        [&] { store::set_pool(call.database, std::string{call.path_argument}, amount); });
    return {.body = "{}"};
}

Response remove_pool(Call& call) {
    call.audited({.action = AuditAction::pool, .detail = fmt::format("{}: removed", call.path_argument)},
                 [&] { store::remove_pool(call.database, std::string{call.path_argument}); });
    return {.body = "{}"};
}

Response list_partitions(Call& call) {
    std::vector<PartitionInfo> partitions;
    call.connection.read_consistently([&] {
        partitions = store::ended_partitions(call.connection, call.visible_owner(),
                                             call.integer<int>("ended", 0, 0, limits::page_rows));
        std::ranges::move(store::live_partitions(call.connection), std::back_inserter(partitions));
    });
    hide_other_users_partitions(call, partitions);
    return json(api::PartitionList{std::move(partitions)});
}

Response issue_ticket(Call& call) {
    const auto request = optional_body<api::TicketRequest>(call);
    static_cast<void>(call.context.account(call.owner));
    check_ticket(call, request);
    Ticket ticket{.secret = random_token(),
                  .dispatchers = call.context.dispatchers(request.address),
                  .certificate = call.context.dispatcher_certificate};
    store::put_site(call.connection, {.name = manual_site, .scheduler = manual_site});
    call.database.change([&](store::Ledger& ledger) {
        ticket.partition =
            store::add_partition(call.connection, manual_site, {call.owner, request.project, request.mode},
                                 request.time, ticket.secret);
        ledger.audit({.action = AuditAction::issue,
                      .owner = call.owner,
                      .detail = fmt::format("ticket {}", number(ticket.partition))});
    });
    ticket.dispatchers = order_for_partition(std::move(ticket.dispatchers), ticket.partition);
    return json(api::IssuedTicket{ticket.partition, ticket_text(ticket)});
}

Response revoke_ticket(Call& call) {
    for (const PartitionInfo& partition : store::live_partitions(call.connection)) {
        const bool is_meant =
            partition.site == manual_site && std::to_string(number(partition.id)) == call.path_argument;
        if (!is_meant || (call.visible_owner() && partition.group.owner != call.owner)) continue;
        store::revoke_access(call.database,
                             api::IssuedCredential{api::AccessKind::ticket, number(partition.id),
                                                   partition.group.owner.value_or("")});
        return {.body = "{}"};
    }
    fail(ErrorKind::not_found, "you have no ticket for partition {}", quote(call.path_argument),
         Remedy{"see 'htcgrid partitions'"});
}

Response put_allocation(Call& call) {
    const auto request = api::parse_request<api::AllocationRequest>(call.body);
    check_allocation(call, request);
    Ticket ticket{.secret = request.secret,
                  .dispatchers = call.context.dispatchers(request.address),
                  .certificate = call.context.dispatcher_certificate};
    ticket.partition = store::put_allocation(call.database, call.owner, request);
    return json(api::IssuedTicket{ticket.partition, ticket_text(ticket)});
}

Response end_allocation(Call& call) {
    const bool is_confirmed = call.integer<int>("confirmed", 0, 0, 1) == 1;
    for (const PartitionInfo& partition : store::live_partitions(call.connection)) {
        if (partition.site != allocation_site || std::to_string(number(partition.id)) != call.path_argument)
            continue;
        if (is_confirmed || partition.tasks == 0)
            store::end_partition(
                call.database, partition.id, is_confirmed ? "its batch job ended" : "its commands ended",
                store::Fault::no, is_confirmed ? store::Processes::dead : store::Processes::unknown);
    }
    return {.body = "{}"};
}

Response show_usage(Call& call) {
    store::UsageQuery query{.user = call.chosen_user(call.visible_owner()),
                            .site = printable(call.parameter("site").value_or(""))};
    if (call.parameter("within")) query.since = time_now() - std::chrono::seconds{call.integer("within", 0)};
    if (!query.site.empty() && std::ranges::count(store::read_sites(call.connection, store::Removed::include),
                                                  query.site, &SiteInfo::name) == 0)
        fail(ErrorKind::not_found, "there has never been a site {}", quote(query.site),
             Remedy{"see 'htcgrid site list'"});
    const api::UsageList list{store::read_usage(call.connection, query)};
    if (list.usage.empty() && query.user != call.owner) check_user_of_empty_answer(query.user);
    return json(list);
}

}  // namespace htcgrid::server
