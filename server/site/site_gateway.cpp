#include "server/site/site_gateway.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "libhtcgrid/auth/membership.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/switch_policy.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/own_account.hpp"
#include "server/background/maintenance.hpp"
#include "server/http/free_port.hpp"

namespace htcgrid::server {
namespace {

/// htcgrid-switch makes the real decision. This early check spares a user a job that would never start.
api::AccountInfo runnable_account(auth::UserGroup& group, const std::string& name) {
    const auto account = find_account(name);
    const std::vector<gid_t> groups = account ? groups_of(name.c_str(), account->gid) : std::vector<gid_t>{};
    const char* const objection =
        account ? why_cannot_switch_to(account->uid, groups) : "there is no such account";
    const bool is_privileged = account && why_too_privileged(account->uid, groups) != nullptr;
    if (objection != nullptr && !is_privileged && group.admits(name)) {
        fail(ErrorKind::unavailable,
             "the directory service does not answer about the account {}: try again, or tell the gateway's "
             "administrator",
             quote(name));
    }
    if (!account || objection != nullptr)
        fail(ErrorKind::forbidden, "no task can run as the account {}: {}", quote(name), objection);
    return account_info(*account, account->home);
}

ApiContext api_context(const Settings& settings, const Secrets& secrets) {
    const ServiceSettings& service = settings.service;
    std::vector<std::string> admins = service.admins;
    admins.insert(admins.end(), {account_of(0).name, account_of(::geteuid()).name});
    const auto dispatchers = [all = service.dispatchers](const std::string& host) {
        if (!host.empty())
            refuse("--address is for personal mode: this gateway knows where its dispatchers are");
        return all;
    };
    const auto group = std::make_shared<auth::UserGroup>();
    const auto admits = [group, admins](const std::string& name) {
        return std::ranges::count(admins, name) > 0 || group->admits(name);
    };
    return {.settings = settings,
            .processes = [] { return std::vector<ProcessInfo>{}; },
            .account = [group](const std::string& name) { return runnable_account(*group, name); },
            .https_port = [port = service.https_port] { return port; },
            .dispatchers = dispatchers,
            .dispatcher_certificate = secrets.dispatcher_identity().certificate,
            .admins = std::move(admins),
            .is_site_mode = true,
            .rate_limit = std::make_shared<RateLimit>(settings.limits.requests_per_second.value_or(1)),
            .admits = admits};
}

PagePort::Options site_page(const ServiceSettings& service) {
    return {.opens_at_once = true, .choose = [chosen = service.page_port](const PagePort::Listen& listen) {
                constexpr std::uint16_t usual = 8480;
                if (chosen) return listen(*chosen);
                on_a_free_port(usual, listen);
            }};
}

}  // namespace

SiteGateway::SiteGateway(const Settings& settings, Secrets secrets, db::HintBus& hints)
    : service_{settings.service},
      secrets_{std::move(secrets)},
      hints_{hints},
      api_{api_context(settings, secrets_)},
      election_{connection_, "notifier", store::unique_holder(), settings.lease},
      socket_lock_{RoleLock::try_take(service_.socket.native() + ".lock")} {
    if (!socket_lock_)
        fail(ErrorKind::conflict, "another gateway listens on {}: give this one a --socket of its own",
             quote(service_.socket.native()));
    if (service_.grid_security) open_grid_listeners({*service_.grid_security});
    socket_.emplace(Gateway::Options{.conninfo = service_.database,
                                     .endpoint = service_.socket,
                                     .api = api_,
                                     .page = site_page(service_)},
                    hints_);
    if (::chmod(service_.socket.c_str(), 0666) != 0) fail_on_file("open to all users", service_.socket);
    child_job_submitter_ = start_child_job_submitter(service_.database, settings, hints_);
    expiry_ = start_expiry(service_.database, settings, hints_);
    mailer_ = start_mailer(service_.database, hints_);
    item_mover_ = start_item_mover(service_.database, hints_);
    log::info("htcgridd {} serves HTCGRID_URL=unix:{}", version(), service_.socket.native());
}

void SiteGateway::open_grid_listeners(const GridSecurity& security) {
    std::string stamp = file_stamp(security.host_certificate()) + file_stamp(security.host_key());
    if (https_ && stamp == certificate_stamp_) return;
    Gateway::Options options = https_options(service_.database, api_, security, secrets_);
    std::get<TlsEndpoint>(options.endpoint).address.port = service_.https_port;
    https_.reset();
    gatekeeper_.reset();
    if (service_.gram_port)
        gatekeeper_.emplace(grid_protocol(store::GridProtocol::gram5), options, *service_.gram_port, hints_);
    https_.emplace(std::move(options), hints_);
    certificate_stamp_ = std::move(stamp);
    log::info("the grid endpoints are open at https://{}",
              to_string(Address{api_.settings.grid.host_name, service_.https_port}));
}

Duration SiteGateway::reconcile() {
    const Duration pause = std::min<Duration>(election_.interval(), std::chrono::seconds{2});
    if (!service_.grid_security) return pause;
    const GridSecurity security{*service_.grid_security};
    try {
        if (!election_.leads()) {
            notifier_.reset();
            reaper_ = {};
        } else if (!notifier_) {
            notifier_ = seg::start_notifier(
                notifier_options(service_.database, api_.settings.grid, security, secrets_), hints_);
            reaper_ = start_reaper(service_.database, hints_);
            log::info("this gateway sends the notifications");
        }
        open_grid_listeners(security);
    } catch (const Error& error) {
        warn_(error.what());
    }
    return pause;
}

}  // namespace htcgrid::server
