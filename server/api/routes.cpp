#include "server/api/routes.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "gram_adapter/protocol/delegation.hpp"
#include "gram_adapter/store/grid_jobs.hpp"
#include "infoprovider/queues.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/node_version.hpp"
#include "libhtcgrid/model/spec_codec.hpp"
#include "libhtcgrid/model/work.hpp"
#include "libhtcgrid/store/access.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/additions.hpp"
#include "libhtcgrid/store/drains.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/files.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/listing.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/purge.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/service_health.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/store/tokens.hpp"
#include "libhtcgrid/store/why_and_info.hpp"
#include "server/api/admin_routes.hpp"
#include "server/api/health_routes.hpp"
#include "server/api/page_routes.hpp"
#include "server/api/site_routes.hpp"
#include "server/api/stream_files.hpp"
#include "server/background/mail.hpp"

namespace htcgrid::server {
namespace {

/// Wraps a route that must work when the disk is full, because it is how a user makes room.
template <Response (*answer)(Call&)>
Response with_reserve(Call& call) {
    if (call.context.disk != nullptr) call.context.disk->lend_room();
    return answer(call);
}

Response submit(Call& call) {
    auto job = api::parse_request<JobDescription>(std::move(call.body));
    if (!job.mail.empty()) static_cast<void>(find_sendmail());
    store::keep_in_allocation(call.connection, call.owner, job);
    job.project = call.caller.project_for(job.project);
    const auto attach_delegation = [&](JobId id) {
        if (job.delegation.empty()) return;
        store::attach_credentials(
            call.connection, call.caller, id,
            {{store::every_index, store::key_of_delegation(call.caller, job.delegation)}});
    };
    return json(store::submit(call.database, call.owner, job, call.submit_settings(), attach_delegation));
}

Response request_proxy(Call& call) {
    return json(api::DelegationStep{
        gram::request_proxy(call.connection, call.caller, std::string{call.path_argument})});
}

Response accept_proxy(Call& call) {
    const auto step = api::parse_request<api::DelegationStep>(std::move(call.body));
    const std::optional<GridSecurity> security = call.context.grid_security();
    gram::accept_proxy(call.database, call.caller, std::string{call.path_argument}, step.pem,
                       security ? std::optional{security->authorities()} : std::nullopt);
    return {.body = "{}"};
}

Response add_tasks(Call& call) {
    return json(store::add_to_job(call.database, call.owner, call.job(),
                                  api::parse_request<NewTasks>(std::move(call.body)),
                                  call.submit_settings()));
}

Response close_job(Call& call) {
    store::close(call.database, call.owner, call.job());
    return json(api::Affected{});
}

Response list_jobs(Call& call) {
    const std::optional<std::string> user = call.chosen_user(call.owner);
    const api::JobList list{store::list_jobs(call.connection, user, call.job_query())};
    if (list.jobs.empty() && user != call.owner &&
        store::list_jobs(call.connection, user, {.limit = 1}).empty())
        check_user_of_empty_answer(user);
    return json(list);
}

Response list_jobs_with_tasks(Call& call) {
    return json(store::listing(call.connection, call.owner,
                               api::parse_request<api::ListingRequest>(std::move(call.body))));
}

/// A generated command may hold the text and variables of a script, which are not for administrators.
void hide_generated_command(std::optional<Work>& work) {
    if (!work || work->command_label.empty()) return;
    work->command.clear();
    work->shell = work->command_label;
}

Response show_job(Call& call) {
    const auto read = call.flag("work") ? store::job_status_with_work : store::job_status;
    JobStatus job = read(call.connection, call.status_reader(), call.job());
    if (job.owner != call.owner) hide_generated_command(job.work);
    return json(job);
}

Response show_tasks(Call& call) {
    TaskQuery query = call.task_query();
    query.with_work = call.flag("work");
    const std::string owner = call.status_reader();
    TaskPage page = store::task_page(call.connection, owner, call.job(), query);
    if (call.flag("joined")) {
        for (TaskStatus& task : page.tasks) task = with_joined_attempts(std::move(task));
    }
    if (owner == call.owner) return json(page);
    for (TaskStatus& task : page.tasks) {
        hide_generated_command(task.work);
        for (Attempt& attempt : task.history) hide_generated_command(attempt.work);
    }
    return json(page);
}

Response show_output(Call& call) {
    const OutputQuery query{call.integer("from", 0), call.integer("to", highest_index),
                            call.flag("unfinished")};
    store::PageContent content{.beginning_bytes = call.context.settings->captured_output};
    if (const auto part = call.parameter("long")) content.long_streams = parse_name<api::LongStreams>(*part);
    return json(store::output_page(call.connection, call.owner, call.job(), query, content));
}

Response show_events(Call& call) {
    const auto after = call.integer<std::int64_t>("after", 0);
    return json(
        api::EventList{store::job_events(call.connection, call.owner, call.job(), after, call.limit())});
}

Response show_parents(Call& call) {
    return json(api::ParentList{store::parents_of_job(call.connection, call.owner, call.job())});
}

Response explain(Call& call) {
    const ApiContext& context = call.context;
    const GatewayFacts gateway{.outages = current_outages(context, call.connection),
                               .is_site_mode = context.is_site_mode,
                               .lease = context.settings->lease,
                               .offline_limit = context.settings->offline_limit};
    return json(api::Explanation{store::why(call.connection, call.status_reader(), call.target(), gateway)});
}

Response act(Call& call) {
    const auto request =
        call.body.empty() ? TaskUpdate{} : api::parse_request<TaskUpdate>(std::move(call.body));
    if (request.max_running || encode(request.changes) != encode(TaskSpec{}))
        call.caller.require(auth::Scope::modify);
    return json(
        store::act(call.database, call.owner, call.target(), parse_name<Action>(call.last_segment), request));
}

Response update(Call& call) {
    return json(store::update(call.database, call.owner, call.target(),
                              api::parse_request<TaskUpdate>(std::move(call.body))));
}

Response purge(Call& call) {
    return json(store::purge(call.database, call.owner, call.target(), store::save_outcome));
}

Response purge_done_tasks(Call& call) {
    return json(store::purge_done_tasks(call.database, call.owner, call.job(),
                                        {call.integer("from", -1), call.integer("to", -1)}));
}

Response list_files(Call& call) {
    const store::FileQuery query{call.integer("from", 0), call.integer("part", 0), call.flag("undelivered")};
    return json(store::list_output_files(call.connection, call.owner, call.target(), query));
}

Response send_piece(Call& call) {
    const auto [job, index] = call.target();
    const api::OutputFile file{index.value_or(1), call.integer("attempt", 1), call.integer("part", 0)};
    return {.body = store::output_piece(call.connection, call.owner, job, file,
                                        call.integer<std::int64_t>("offset", 0)),
            .content_type = "application/octet-stream"};
}

Response mark_delivered(Call& call) {
    store::mark_delivered(call.connection, call.owner, call.job(),
                          api::parse_request<api::FileList>(call.body).files);
    return {.body = "{}"};
}

Response offer_file(Call& call) {
    return json(
        api::FileState{store::offer_file(call.connection, call.owner, std::string{call.path_argument})});
}

Response take_piece(Call& call) {
    // An upload would use up the room that is kept for cancelling and purging.
    if (call.context.disk != nullptr && call.context.disk->is_full())
        throw Error{ErrorKind::unavailable, explain_outages(std::array{Outage::disk_full}, false)};
    const store::FileUpload upload{std::string{call.path_argument},
                                   call.integer<std::int64_t>("size", std::ssize(call.body)),
                                   call.integer<std::int64_t>("offset", 0), call.body};
    return json(api::FileState{store::put_file_piece(call.connection, call.owner, upload)});
}

Response show_info(Call& call) {
    const std::optional<std::string> user = call.visible_owner();
    Overview view = build_overview(call.context, call.connection, user);
    hide_other_users_partitions(call, view.partitions);
    std::erase_if(view.queues, [&](const QueueInfo& queue) { return user && queue.owner != user; });
    view.processes = call.context.processes();
    if (call.flag("disk")) view.disk = store::measure_disk_use(call.connection);
    return json(view);
}

Response show_load(Call& call) {
    return json(build_overview(call.context, call.connection).load);
}

Response show_account(Call& call) {
    api::AccountInfo account = call.context.account(call.owner);
    account.digest_key = store::digest_with_secret("digest key of " + call.owner);
    return json(account);
}

Response create_token(Call& call) {
    const auto request = optional_body<api::TokenRequest>(call);
    api::TokenInfo token;
    call.database.change([&](store::Ledger& ledger) {
        token = store::create_token(call.connection, call.owner, request);
        ledger.audit(
            {.action = AuditAction::issue, .owner = call.owner, .detail = fmt::format("token {}", token.id)});
    });
    return json(token);
}

Response list_tokens(Call& call) {
    return json(store::list_tokens(call.connection, call.owner));
}

Response revoke_token(Call& call) {
    const auto id = to_integer<std::int64_t>(call.path_argument);
    if (!id) refuse("a token is revoked by its number");
    store::revoke_access(call.database, api::IssuedCredential{api::AccessKind::token, *id, call.owner});
    return {.body = "{}"};
}

enum class Access : std::uint8_t {
    anybody,
    // Anybody may call it, except on the page's port, which was not opened to publish anything and needs a
    // user.
    monitoring,
    user,
    can_run_tasks,  // The caller must be a user whose tasks can run here.
    // The caller must be on the Unix socket, or a token or ticket could outlive the credential that asked for
    // it.
    local,
    admin,          // The caller must be an administrator, and on the Unix socket.
    admin_on_page,  // This is like `admin`, but a login on the page's loopback port will do too.
};

struct Route {
    std::string_view method;
    std::string_view path;
    Response (*answer)(Call&);
    Access access = Access::user;
};

constexpr auto routes = std::to_array<Route>({
    {"POST", "/v1/jobs", submit, Access::can_run_tasks},
    {"GET", "/v1/jobs", list_jobs},
    {"GET", "/v1/search", search_jobs},
    {"POST", "/v1/listing", list_jobs_with_tasks},
    {"GET", "/v1/jobs/*", show_job},
    {"GET", "/v1/jobs/*/tasks", show_tasks},
    {"POST", "/v1/jobs/*/tasks", add_tasks, Access::can_run_tasks},
    {"POST", "/v1/jobs/*/close", with_reserve<close_job>},
    {"GET", "/v1/jobs/*/output", show_output},
    {"GET", "/v1/jobs/*/events", show_events},
    {"GET", "/v1/jobs/*/parents", show_parents},
    {"GET", "/v1/jobs/*/why", explain},
    {"GET", "/v1/jobs/*/summary", show_summary},
    {"GET", "/v1/jobs/*/graph", show_graph},
    {"GET", "/v1/jobs/*/grouped-graph", show_grouped_graph},
    {"GET", "/v1/jobs/*/failures", list_failed_tasks},
    {"GET", "/v1/jobs/*/results", show_results},
    {"GET", "/v1/jobs/*/description", show_description},
    {"PUT", "/v1/jobs/*/progress", report_progress},
    {"GET", "/v1/jobs/*/campaign", show_campaign},
    {"PUT", "/v1/jobs/*/campaign", report_campaign},
    {"POST", "/v1/jobs/*/cancel", with_reserve<act>},
    {"POST", "/v1/jobs/*/hold", with_reserve<act>},
    {"POST", "/v1/jobs/*/release", act, Access::can_run_tasks},
    {"POST", "/v1/jobs/*/retry", act, Access::can_run_tasks},
    {"POST", "/v1/jobs/*/update", update, Access::can_run_tasks},
    {"POST", "/v1/jobs/*/purge", with_reserve<purge>},
    {"POST", "/v1/jobs/*/purge-done", with_reserve<purge_done_tasks>},
    {"GET", "/v1/jobs/*/files", list_files},
    {"GET", "/v1/jobs/*/piece", send_piece},
    {"GET", "/v1/jobs/*/stream-files", list_stream_files},
    {"GET", "/v1/jobs/*/stream-piece", send_stream_file_piece},
    {"POST", "/v1/jobs/*/delivered", mark_delivered},
    {"POST", "/v1/files/*", offer_file, Access::can_run_tasks},
    {"PUT", "/v1/files/*", take_piece, Access::can_run_tasks},
    {"POST", "/v1/delegations/*", request_proxy, Access::can_run_tasks},
    {"PUT", "/v1/delegations/*", accept_proxy, Access::can_run_tasks},
    {"GET", "/v1/info", show_info},
    {"GET", "/v1/sites", list_sites},
    {"PUT", "/v1/sites/*", define_site, Access::admin},
    {"DELETE", "/v1/sites/*", remove_site, Access::admin},
    {"GET", "/v1/sites/*/example", show_site_example},
    {"POST", "/v1/sites/*/test", test_site, Access::can_run_tasks},
    {"GET", "/v1/resources", list_pools},
    {"PUT", "/v1/resources/*", set_pool, Access::admin},
    {"DELETE", "/v1/resources/*", remove_pool, Access::admin},
    {"GET", "/v1/partitions", list_partitions},
    {"POST", "/v1/tickets", issue_ticket, Access::local},
    {"DELETE", "/v1/tickets/*", revoke_ticket},
    {"POST", "/v1/allocations", put_allocation, Access::admin},
    {"DELETE", "/v1/allocations/*", end_allocation, Access::admin},
    {"GET", "/v1/usage", show_usage},
    {"GET", "/v1/load", show_load, Access::monitoring},
    {"GET", "/metrics", show_metrics, Access::monitoring},
    {"GET", "/health", show_liveness, Access::anybody},
    {"GET", "/ready", show_readiness, Access::anybody},
    {"GET", "/v1/history", show_history},
    {"GET", "/v1/account", show_account},
    {"POST", "/v1/tokens", create_token, Access::local},
    {"GET", "/v1/tokens", list_tokens},
    {"DELETE", "/v1/tokens/*", revoke_token},
    {"POST", "/v1/links", make_link},
    {"POST", "/v1/login", log_in, Access::anybody},
    {"POST", "/v1/logout", log_out},
    {"GET", "/v1/drafts/*", show_draft},
    {"PUT", "/v1/drafts/*", save_draft},
    {"POST", "/v1/admin/jobs/*/cancel", with_reserve<intervene>, Access::admin},
    {"POST", "/v1/admin/jobs/*/hold", with_reserve<intervene>, Access::admin},
    {"POST", "/v1/admin/jobs/*/release", intervene, Access::admin},
    {"GET", "/v1/admin/status", show_admin_status, Access::admin_on_page},
    {"POST", "/v1/admin/ban", with_reserve<ban>, Access::admin_on_page},
    {"POST", "/v1/admin/unban", unban, Access::admin_on_page},
    {"POST", "/v1/admin/drain", drain, Access::admin_on_page},
    {"POST", "/v1/admin/close", close_gateway, Access::admin},
    {"POST", "/v1/admin/resume", resume, Access::admin_on_page},
    {"POST", "/v1/admin/reload", reload_settings, Access::admin},
    {"POST", "/v1/admin/access", list_access, Access::admin},
    {"POST", "/v1/admin/revoke", revoke_access, Access::admin},
    {"GET", "/v1/admin/shares", list_shares, Access::admin},
    {"PUT", "/v1/admin/shares", put_share, Access::admin},
    {"POST", "/v1/admin/shares/remove", remove_share, Access::admin},
    {"POST", "/v1/admin/audit", read_audit_log, Access::admin},
    {"POST", "/v1/admin/accounting", read_accounting, Access::admin},
});

bool allows_anonymous(Access access, const Peer& peer) {
    return access == Access::anybody || (access == Access::monitoring && (!peer.is_plain || peer.is_monitor));
}

void check_access(const ApiContext& context, Access access, const std::string& user, const Peer& peer) {
    if (access == Access::admin_on_page && peer.is_plain && context.is_admin(user)) return;
    if (access >= Access::local && !peer.uid)
        fail(ErrorKind::forbidden, "{} only on the gateway's own machine, through its socket",
             access >= Access::admin ? "the gateway is administered" : "a token or a ticket is made");
    if (access == Access::can_run_tasks) static_cast<void>(context.account(user));
    if (access >= Access::admin && !context.is_admin(user))
        fail(ErrorKind::forbidden, "only the gateway's administrators may do that");
}

/// Returns the scope that a grid token needs for the route.
auth::Scope scope_for(const Route& route) {
    const std::string_view last = route.path.substr(route.path.rfind('/') + 1);
    if (route.method == "GET" || is_listed(last, "listing delivered logout")) return auth::Scope::read;
    if (is_listed(last, "cancel purge purge-done")) return auth::Scope::cancel;
    const bool is_for_new_work = is_listed(last, "jobs tasks close retry test progress") ||
                                 route.path == "/v1/files/*" || route.path == "/v1/delegations/*";
    return is_for_new_work ? auth::Scope::create : auth::Scope::modify;
}

/// An administrator's list shows other users' jobs, so it would not do to say that there is no such job.
void check_whose_job(const Route& route, const Call& call) {
    const bool reads_status =
        route.answer == show_job || route.answer == show_tasks || route.answer == explain;
    if (reads_status || !route.path.starts_with("/v1/jobs/*")) return;
    if (const std::string owner = call.status_reader(); owner != call.owner) {
        fail(ErrorKind::not_found,
             "job {0} belongs to {1}: you can see its status, and cancel, hold or release it with --user {1}",
             number(call.target().job), printable(owner));
    }
}

/// Returns the segment that matches the * of the pattern, if that has one.
std::string_view path_argument(std::string_view pattern, std::span<const std::string_view> segments) {
    const std::vector<std::string_view> wanted = split(pattern, '/');
    const auto star = std::ranges::find(wanted, "*");
    return star == wanted.end() ? "" : segments[star - wanted.begin()];
}

bool matches(std::string_view pattern, std::span<const std::string_view> segments) {
    return std::ranges::equal(
        split(pattern, '/'), segments,
        [](std::string_view wanted, std::string_view segment) { return wanted == "*" || wanted == segment; });
}

}  // namespace

std::vector<Outage> current_outages(const ApiContext& context, db::Connection& connection) {
    if (context.disk != nullptr && context.disk->is_full()) return {Outage::disk_full};
    std::vector<Outage> outages = store::find_outages(connection, context.settings->lease);
    // We have just seen that the disk has room, which the services' reports show only later.
    if (context.disk != nullptr && store::has_room_in_store(net::full_message))
        std::erase(outages, Outage::disk_full);
    return outages;
}

Overview build_overview(const ApiContext& context, db::Connection& connection,
                        const std::optional<std::string>& user) {
    const GridSettings grid = context.settings->grid;
    Overview view = store::overview(connection, user);
    const std::vector<Outage> outages = current_outages(context, connection);
    if (!outages.empty()) view.problem = explain_outages(outages, context.is_site_mode);
    view.version = version();
    view.load = {.listing = GatewayListing{grid.host_name, context.https_port(), grid.site_name, grid.vos,
                                           context.gram_port()},
                 .version = view.version,
                 .platform = machine_type(),
                 .at = time_now(),
                 .queues = info::measure_queues(view, store::work_by_site(connection))};
    const std::vector<std::string> organisations = auth::values_in(grid.rules, &auth::MappingRule::project);
    view.load =
        info::with_organisations(std::move(view.load), store::work_by_project(connection, organisations));
    if (const auto message = store::read_policy(connection).closed_message) {
        view.warnings.push_back(describe_closure(*message));
        view.load = info::with_closure(std::move(view.load));
    }
    view.load = info::with_outages(std::move(view.load), outages);
    view.slots = view.load.queues.front().slots;
    view.utilisation = view.load.queues.front().utilisation;
    return view;
}

Response route(const ApiContext& context, store::Database& database,
               const std::function<const auth::Caller&()>& caller, Request& request) {
    const std::string_view path = request.path();
    const std::vector<std::string_view> segments = split(path, '/');
    for (const Route& candidate : routes) {
        if (candidate.method != request.method || !matches(candidate.path, segments)) continue;
        static const auth::Caller anonymous{.accounts = {""}};
        const auth::Caller& sender = allows_anonymous(candidate.access, *request.peer) ? anonymous : caller();
        sender.require(scope_for(candidate));
        Call call{.context = context,
                  .database = database,
                  .connection = database.connection(),
                  .request = request,
                  .owner = sender.account(),
                  .body = std::move(request.body),
                  .path_argument = path_argument(candidate.path, segments),
                  .last_segment = segments.back(),
                  .query = request.query(),
                  .caller = sender};
        check_whose_job(candidate, call);
        check_access(context, candidate.access, call.owner, *request.peer);
        return candidate.answer(call);
    }
    for (const Route& other : routes) {
        if (path.starts_with("/v1/") && matches(other.path, segments))
            fail(ErrorKind::not_found, "{} does not take the method {}", quote(path),
                 printable(request.method), Remedy{"use {}", other.method});
    }
    if (!path.starts_with("/v1/")) {
        fail(ErrorKind::not_found,
             "this is htcgrid. It serves /v1/, /metrics, the page of 'htcgrid web' and, over HTTPS, "
             "/arex/rest and /wsrf/services/ManagedJobFactoryService?wsdl");
    }
    fail(ErrorKind::not_found, "htcgrid {} has no route {} {}. If it was upgraded while running, {}",
         version(), printable(request.method), quote(path),
         context.is_site_mode ? "ask its administrator to restart it"
                              : "restart it: 'htcgrid down', 'htcgrid up'");
}

}  // namespace htcgrid::server
