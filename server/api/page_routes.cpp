#include "server/api/page_routes.hpp"

#include "infoprovider/history.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/store/bans.hpp"
#include "libhtcgrid/store/job_reports.hpp"
#include "libhtcgrid/store/logins.hpp"
#include "libhtcgrid/store/results.hpp"
#include "server/api/authenticator.hpp"
#include "server/api/stream_files.hpp"
#include "server/http/browser_security.hpp"
#include "server/store/description.hpp"
#include "server/store/drafts.hpp"
#include "server/store/history.hpp"
#include "server/store/summary.hpp"
#include "workflow/campaign_report.hpp"

namespace htcgrid::server {

Response make_link(Call& call) {
    const Peer& peer = *call.request.peer;
    store::LoginOrigin login_origin{.is_remote = peer.is_remote(), .token = bearer_of(call.request)};
    if (login_origin.token && store::is_login(*login_origin.token))
        fail(ErrorKind::forbidden, "a login cannot prolong itself: 'htcgrid web' makes a new link");
    call.caller.require_all_scopes();
    if (const std::optional<Timestamp> expiry = call.caller.expiry) {
        login_origin.token.reset();
        login_origin.time_left = *expiry - time_now();
    }
    login_origin.subject = call.caller.subject;
    login_origin.project = call.caller.project;
    api::Link link;
    call.audited({.action = AuditAction::issue, .owner = call.owner, .detail = "a link to the status page"},
                 [&] { link = store::make_link(call.connection, call.owner, login_origin); });
    if (!login_origin.is_remote) link.port = call.context.page_port();
    return json(link);
}

Response log_in(Call& call) {
    const auto request = api::parse_request<api::LoginRequest>(std::move(call.body));
    const Peer& peer = *call.request.peer;
    api::Login login = store::open_link(call.connection, request.code, peer.is_remote());
    check_own_connection(peer, login.user);
    if (!call.context.is_admin(login.user)) store::check_not_banned(call.connection, login.user);
    login.admin = call.context.is_admin(login.user) && !peer.is_remote();
    return json(login);
}

Response log_out(Call& call) {
    const std::string bearer = bearer_of(call.request).value_or("");
    store::is_login(bearer) ? store::end_login(call.connection, bearer, call.request.peer->is_remote())
                            : store::end_logins_of(call.connection, call.owner);
    return {.body = "{}"};
}

Response show_history(Call& call) {
    const std::chrono::seconds within{
        call.integer<std::int64_t>("within", 3600, 1, std::chrono::seconds{longest_history}.count())};
    // The first step begins a little earlier.
    return json(info::resample_history(
        store::read_load_samples(call.connection, within + within / 50 + std::chrono::seconds{1}), within));
}

Response show_summary(Call& call) {
    return json(
        call.context.summaries->summary(call.connection, call.owner, call.job(), error_file_reader(call)));
}

Response show_campaign(Call& call) {
    const auto report = store::find_job_report(call.connection, call.owner, call.job());
    if (!report) fail(ErrorKind::not_found, "job {} has reported no campaign", number(call.job()));
    return {.body = *report};
}

Response report_campaign(Call& call) {
    store::put_job_report(call.connection, call.owner, call.job(),
                          api::to_json(api::parse_request<CampaignReport>(std::move(call.body))));
    return {.body = "{}"};
}

Response show_graph(Call& call) {
    return json(store::job_graph(call.connection, call.owner, call.job(), call.limit()));
}

Response show_grouped_graph(Call& call) {
    return json(call.context.summaries->grouped_graph(call.connection, call.owner, call.job()));
}

Response list_failed_tasks(Call& call) {
    return json(call.context.summaries->failed_tasks(
        call.connection, call.owner, call.job(), call.parameter("group").value_or(""), call.task_query()));
}

Response show_results(Call& call) {
    return json(store::result_page(call.connection, call.owner, call.job(), call.task_query(),
                                   call.flag("whole") ? store::LongOutput::whole : store::LongOutput::note));
}

Response show_description(Call& call) {
    return json(store::describe_job(call.connection, call.owner, call.job()));
}

Response report_progress(Call& call) {
    store::put_job_progress(call.connection, call.owner, call.job(),
                            api::parse_request<api::ProgressReport>(std::move(call.body)));
    return {.body = "{}"};
}

Response search_jobs(Call& call) {
    const auto time_in = [&](std::string_view name) -> std::optional<Timestamp> {
        if (!call.parameter(name)) return std::nullopt;
        constexpr std::int64_t latest = 100'000'000'000;
        return Timestamp{std::chrono::seconds{call.integer<std::int64_t>(name, 0, 0, latest)}};
    };
    const store::JobFilter filter{call.parameter("name").value_or(""), call.state(), time_in("since"),
                                  time_in("until")};
    return json(api::JobList{store::search_jobs(call.connection, call.owner, call.job_query(), filter)});
}

Response show_draft(Call& call) {
    return json(store::read_draft(call.connection, call.owner, parse_name<api::Form>(call.path_argument)));
}

Response save_draft(Call& call) {
    store::put_draft(call.connection, call.owner, parse_name<api::Form>(call.path_argument),
                     api::parse_request<api::Draft>(std::move(call.body)));
    return {.body = "{}"};
}

}  // namespace htcgrid::server
