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
        fail(ErrorKind::unavailable, "the directory service does not answer about the account {}",
             quote(name), Remedy{"try again, or tell the gateway's administrator"});
    }
    if (!account || objection != nullptr)
        fail(ErrorKind::forbidden, "no task can run as the account {}: {}", quote(name), objection,
             Remedy{"submit from an ordinary account"});
    return account_info(*account, account->home);
}

std::optional<GridSecurity> security_in(const Settings& settings) {
    const auto& directory = settings.service.grid_security;
    return directory ? std::optional{GridSecurity{*directory}} : std::nullopt;
}

ApiContext api_context(const LiveSettings& settings, const Secrets& secrets) {
    const auto is_admin = [settings, always = std::array{account_of(0).name, account_of(::geteuid()).name}](
                              const std::string& name) {
        return std::ranges::count(always, name) > 0 || std::ranges::count(settings->service.admins, name) > 0;
    };
    const auto dispatchers = [all = settings->service.dispatchers](const std::string& host) {
        if (!host.empty())
            refuse("--address is for personal mode: this gateway knows where its dispatchers are");
        return all;
    };
    const auto group = std::make_shared<auth::UserGroup>();
    return {.settings = settings,
            .processes = [] { return std::vector<ProcessInfo>{}; },
            .account = [group](const std::string& name) { return runnable_account(*group, name); },
            .https_port = [settings] { return settings->service.https_port; },
            .gram_port =
                [settings] {
                    return settings->service.grid_security ? settings->service.gram_port : std::nullopt;
                },
            .grid_security = [settings] { return security_in(*settings.get()); },
            .dispatchers = dispatchers,
            .dispatcher_certificate = secrets.dispatcher_identity().certificate,
            .is_admin = is_admin,
            .is_site_mode = true,
            .rate_limit = std::make_shared<RateLimit>(settings),
            .admits = [group](const std::string& name) { return group->admits(name); }};
}

std::optional<RoleLock> lock_socket(const fs::path& socket) {
    const fs::path directory = socket.parent_path();
    if (std::error_code error; !fs::create_directories(directory, error) && error) {
        refuse("cannot make the directory {} for the socket ({})", quote(directory.native()), error.message(),
               Remedy{"run 'htcgridd init' as root, which makes it"});
    }
    return RoleLock::try_take(socket.native() + ".lock");
}

PagePort::Options site_page(const ServiceSettings& service) {
    return {.opens_at_once = true, .choose = [chosen = service.page_port](const PagePort::Listen& listen) {
                constexpr std::uint16_t usual = 8480;
                if (chosen) return listen(*chosen);
                on_a_free_port(usual, listen);
            }};
}

}  // namespace

SiteGateway::SiteGateway(const LiveSettings& settings, Secrets secrets, db::HintBus& hints)
    : settings_{settings},
      secrets_{std::move(secrets)},
      hints_{hints},
      api_{api_context(settings, secrets_)},
      election_{connection_, "notifier", store::unique_holder(), settings->lease},
      socket_lock_{lock_socket(settings->service.socket)} {
    const ServiceSettings service = settings->service;
    if (!socket_lock_)
        fail(ErrorKind::conflict, "another gateway listens on {}", quote(service.socket.native()),
             Remedy{"give this one a --socket of its own"});
    open_grid_listeners();
    socket_.emplace(Gateway::Options{.conninfo = conninfo_,
                                     .endpoint = service.socket,
                                     .api = api_,
                                     .page = site_page(service),
                                     .monitoring = service.monitoring},
                    hints_);
    if (::chmod(service.socket.c_str(), 0666) != 0) fail_on_file("open to all users", service.socket);
    child_job_submitter_ = start_child_job_submitter(conninfo_, settings, hints_);
    expiry_ = start_expiry(conninfo_, settings, hints_);
    mailer_ = start_mailer(conninfo_, hints_);
    item_mover_ = start_item_mover(conninfo_, hints_);
    log::info("htcgridd {} serves HTCGRID_URL=unix:{}", version(), service.socket.native());
}

/// A listener that moves to another port keeps its old one until the new one is open.
void SiteGateway::open_grid_listeners() {
    const std::shared_ptr<const Settings> settings = settings_.get();
    const ServiceSettings& service = settings->service;
    const std::optional<GridSecurity> security = security_in(*settings);
    if (!security) {
        https_.reset();
        gatekeeper_.reset();
        return;
    }
    const std::string stamp = listener_stamp(settings->grid, *security);
    const bool is_https_current = https_ && stamp == stamp_ && service.https_port == https_port_;
    const bool is_gram_current =
        stamp == stamp_ && service.gram_port == (gatekeeper_ ? gram_port_ : std::nullopt);
    if (is_https_current && is_gram_current) return;
    Gateway::Options options = https_options(conninfo_, api_, *security, secrets_);
    std::get<TlsEndpoint>(options.endpoint).address.port = service.https_port;
    if (!is_gram_current) {
        if (!service.gram_port || service.gram_port == gram_port_) gatekeeper_.reset();
        if (const auto port = service.gram_port)
            gatekeeper_ = std::make_unique<ProtocolPort>(grid_protocol(store::GridProtocol::gram5), options,
                                                         *port, hints_);
        gram_port_ = service.gram_port;
    }
    if (!is_https_current) {
        if (service.https_port == https_port_) https_.reset();
        https_ = std::make_unique<Gateway>(std::move(options), hints_);
        https_port_ = service.https_port;
    }
    if (std::exchange(stamp_, stamp) != stamp) notifier_.reset();
    log::info("the grid endpoints are open at https://{}",
              to_string(Address{settings->grid.host_name, https_port_}));
}

void SiteGateway::reconcile_notifier() {
    const std::optional<GridSecurity> security = api_.grid_security();
    if (!security || !election_.leads()) {
        notifier_.reset();
        reaper_ = {};
    } else if (!notifier_) {
        notifier_ =
            seg::start_notifier(notifier_options(conninfo_, settings_->grid, *security, secrets_), hints_);
        reaper_ = start_reaper(conninfo_, hints_);
        log::info("this gateway sends the notifications");
    }
}

Duration SiteGateway::reconcile() {
    try {
        reconcile_notifier();
        open_grid_listeners();
    } catch (const Error& error) {
        warn_(error.what());
    }
    return std::min<Duration>(election_.interval(), std::chrono::seconds{2});
}

}  // namespace htcgrid::server
