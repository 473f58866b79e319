#include "server/endpoints/gateway.hpp"

#include <algorithm>

#include "infoprovider/page_files.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/store/logins.hpp"
#include "libhtcgrid/store/status.hpp"
#include "server/endpoints/protocol_bodies.hpp"
#include "server/http/browser_security.hpp"

namespace htcgrid::server {
namespace {

constexpr int worker_count = 6;
constexpr std::array<std::string_view, 3> monitoring_paths{"/metrics", "/health", "/ready"};

/// A client asks again after this, so a request whose client has gone does not stay for long.
constexpr Duration longest_wait = std::chrono::seconds{30};

bool is_met(const api::WaitRequest& request, std::span<const JobStatus> jobs) {
    if (request.until == api::Until::change) return api::version_of(jobs) != request.version;
    return is_wait_over(request.until, jobs);
}

}  // namespace

std::unique_ptr<GridUsers> Gateway::Options::grid_users() const {
    if (!security) return nullptr;
    return std::make_unique<GridUsers>(*security, api.settings, std::get<TlsEndpoint>(endpoint).address.port);
}

Gateway::Gateway(Options options, db::HintBus& hints)
    : options_{std::move(options)},
      workers_{worker_count, options_.api.is_site_mode, options_.conninfo,
               [&hints](const db::Hint& hint) { hints.publish(hint); }},
      listener_{listen_for_http(loop_, options_.endpoint, handlers())},
      subscription_{hints.subscribe([this](const db::Hint& hint) {
          if (hint.all_jobs || !hint.jobs.empty() || hint.partitions)
              loop_.post([this, hint] { on_hint(hint); });
      })} {
    if (options_.page) {
        options_.api.page_port = [&port = page_port_.emplace(loop_, handlers(), *options_.page)] {
            return port.open();
        };
        load_sampler_.emplace(loop_, workers_);
    }
    if (options_.monitoring) listen_also(MonitoringEndpoint{*options_.monitoring});
    thread_ = std::jthread{[this](const std::stop_token& stop) {
        const std::stop_callback on_stop{stop, [this] { loop_.stop(); }};
        loop_.run();
    }};
}

void Gateway::listen_also(const ListenEndpoint& endpoint) {
    further_listeners_.push_back(listen_for_http(loop_, endpoint, handlers()));
}

HttpHandlers Gateway::handlers() {
    return {
        .admit = [this](Request request, const Admit& answer) { admit(std::move(request), answer); },
        .handle = [this](Request request, const Respond& respond) { handle(std::move(request), respond); }};
}

void Gateway::on_hint(const db::Hint& hint) {
    waiters_.on_hint(hint);
    if (load_sampler_) load_sampler_->note_activity();
}

const gram::HttpHandler* Gateway::protocol_of(const Request& request) const {
    for (const gram::HttpHandler& protocol : options_.protocols) {
        if (request.path().starts_with(protocol.path_prefix)) return &protocol;
    }
    return nullptr;
}

std::string_view Gateway::protocol_name(const Request& request) const {
    if (const gram::HttpHandler* const protocol = protocol_of(request)) return name_of(protocol->id);
    if (request.peer->uid) return "socket";
    return request.peer->is_plain ? "page" : "https";
}

Response Gateway::refusal(const Request& request, const Error& error) const {
    const gram::HttpHandler* const protocol = protocol_of(request);
    return protocol != nullptr ? refusal_for(*protocol, error) : error_response(error);
}

/// Endpoints must lead back to us by the name that this client uses.
std::string Gateway::base_url(const Request& request) const {
    Address address;
    const bool is_named = !failure_of([&] { address = parse_url("https://" + request.host).address; }) &&
                          is_host_name(address.host);
    if (!is_named)
        address = {options_.api.settings->grid.host_name,
                   std::get<TlsEndpoint>(options_.endpoint).address.port};
    return "https://" + to_string(address);
}

gram::HttpRequest Gateway::protocol_request(const gram::HttpHandler& protocol, Request& request,
                                            const RequestIdentity& sender) const {
    if (store::is_login(bearer_of(request).value_or("")))
        fail(ErrorKind::forbidden, "a login to the status page is not for the grid protocols");
    const auto caller = [&sender, &protocol]() -> const auth::Caller& {
        if (!protocol.checks_scopes) sender.caller().require_all_scopes();
        return sender.caller();
    };
    return {.method = request.method,
            .base_url = base_url(request),
            .path = std::string{request.path()},
            .body = std::move(request.body),
            .peer = request.peer->address,
            .caller = caller,
            .query = std::string{request.query()},
            .headers = request.headers};
}

BodyPermit Gateway::body_permit_for(Request& request, const RequestIdentity& sender,
                                    store::Database& database) {
    if (const auto& auth_error = sender.auth_error()) {
        sender.audit_failure(*auth_error);
        const std::string words =
            fmt::format("{} (without one, the limit for a request is {})", auth_error->what(),
                        format_size(limits::anonymous_request_bytes));
        return {limits::anonymous_request_bytes, refusal(request, {auth_error->kind(), words})};
    }
    const gram::HttpHandler* const protocol = protocol_of(request);
    std::int64_t limit = protocol != nullptr ? protocol->body_limit : limits::request_bytes;
    BodyReceiver receiver;
    if (protocol != nullptr && protocol->begin_upload != nullptr && !origin_error(request)) {
        const gram::HttpRequest call = protocol_request(*protocol, request, sender);
        if (gram::Upload upload = protocol->begin_upload(options_.grid_context, database, call)) {
            if (options_.api.rate_limit)
                options_.api.rate_limit->charge(sender.caller().account(), Clock::now());
            receiver = receiver_for(std::move(upload), {*protocol, workers_, client_key(*request.peer)},
                                    database.requester());
            limit = limits::file_bytes;
        }
    }
    const Error too_large{ErrorKind::too_large,
                          "the request is larger than the limit of " + format_size(limit)};
    return {limit, refusal(request, too_large), std::move(receiver)};
}

void Gateway::admit(Request request, const Admit& admit) {
    const std::string client = client_key(*request.peer);
    workers_.submit(client, [this, request = std::move(request), admit](store::Database& database) mutable {
        const RequestIdentity sender{authenticator_, anonymous_limit_, request, database,
                                     protocol_name(request)};
        if (const auto error = failure_of([&] { admit(body_permit_for(request, sender, database)); })) {
            sender.audit_failure(*error);
            admit({.limit = -1, .refusal = refusal(request, *error)});
        }
    });
}

void Gateway::handle(Request request, const Respond& respond) {
    if (request.peer->is_monitor) {
        if (std::ranges::count(monitoring_paths, request.path()) == 0)
            return respond(
                error_response({ErrorKind::not_found, "this port serves /metrics, /health and /ready"}));
    } else if (const auto objection = origin_error(request)) {
        return respond(refusal(request, *objection));
    }
    if (const auto file = info::page_file(request.path());
        file && request.method == "GET" && !request.peer->uid)
        return respond({.body = std::string{file->content}, .content_type = file->content_type});
    const std::string client = client_key(*request.peer);
    workers_.submit(client, [this, request = std::move(request), respond](store::Database& database) mutable {
        RequestIdentity sender{authenticator_, anonymous_limit_, request, database, protocol_name(request)};
        if (const auto error = failure_of([&] { serve(request, sender, database, respond); })) {
            sender.audit_failure(*error);
            respond(refusal(request, *error));
        }
    });
}

void Gateway::serve(Request& request, RequestIdentity& sender, store::Database& database,
                    const Respond& respond) {
    const auto caller = [&]() -> const auth::Caller& { return sender.caller(); };
    // Health checks have no rate limit, or a busy caller at the same address could make them fail.
    const bool is_probe =
        request.peer->is_monitor || request.path() == "/health" || request.path() == "/ready";
    if (!is_probe) sender.check_rate_limit();
    if (options_.api.rate_limit && !sender.auth_error())
        options_.api.rate_limit->charge(caller().account(), Clock::now());
    if (request.method == "POST" && request.path() == "/v1/wait") {
        sender.caller().require(auth::Scope::read);
        return wait(database.requester(), *request.peer,
                    api::parse_request<api::WaitRequest>(std::move(request.body)), respond);
    }
    const gram::HttpHandler* const protocol = protocol_of(request);
    if (protocol == nullptr) return respond(route(options_.api, database, caller, request));
    gram::HttpReply reply =
        protocol->answer(options_.grid_context, database, protocol_request(*protocol, request, sender));
    respond(response_for(std::move(reply), {*protocol, workers_, client_key(*request.peer)},
                         database.connection()));
}

void Gateway::wait(const Requester& requester, const Peer& peer, api::WaitRequest request,
                   const Respond& respond) {
    if (std::ssize(request.jobs) > limits::jobs_per_wait) {
        fail(ErrorKind::too_large, "the limit is {} jobs to wait for at once",
             with_commas(limits::jobs_per_wait));
    }
    const auto deadline = Clock::now() + std::clamp(request.timeout, Duration{}, longest_wait);
    const std::set<JobId> jobs{request.jobs.begin(), request.jobs.end()};
    const auto wake_on = request.until == api::Until::change ? WaitingRequests::WakeOn::changes
                                                             : WaitingRequests::WakeOn::ends;
    const bool reads_all_jobs = peer.uid && options_.api.is_admin(requester.account);
    const auto owner = reads_all_jobs ? std::nullopt : std::optional{requester.account};
    const auto check = [this, requester, owner, request = std::move(request), respond](
                           store::Database& database, bool is_last) {
        bool is_due = false;
        const auto error = failure_of([&] {
            authenticator_.check_admitted(requester, database.connection());
            const api::JobList list{store::job_statuses(database.connection(), owner, request.jobs)};
            is_due = is_last || is_met(request, list.jobs);
            if (is_due) respond({.body = api::to_json(list)});
        });
        if (error) respond(error_response(*error));
        return is_due || error.has_value();
    };
    loop_.post([this, client = client_key(peer), jobs, wake_on, deadline, check] {
        waiters_.add(client, jobs, wake_on, deadline, check);
    });
}

}  // namespace htcgrid::server
