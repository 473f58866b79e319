#include "server/site/roles.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "controller/controller.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/switch_policy.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/db/migrate.hpp"
#include "server/service_setup.hpp"
#include "server/site/reload_check.hpp"
#include "server/site/site_gateway.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

Settings read_with_overrides(const RoleRequest& request) {
    Settings settings = read_site_settings(request.settings);
    ServiceSettings& service = settings.service;
    service.socket = fs::absolute(request.socket.value_or(service.socket));
    service.https_port = static_cast<std::uint16_t>(request.https_port.value_or(service.https_port));
    if (request.gram_port) service.gram_port = static_cast<std::uint16_t>(*request.gram_port);
    if (request.page_port) service.page_port = static_cast<std::uint16_t>(*request.page_port);
    if (request.monitoring) service.monitoring = request.monitoring;
    if (::geteuid() == 0)
        refuse("the services do not run as root",
               Remedy{"use an account of their own, as in 'runuser -u htcgrid'"});
    return settings;
}

LiveSettings read_as_service(const RoleRequest& request) {
    return LiveSettings{[request] { return read_with_overrides(request); }};
}

/// Settings whose host certificate cannot be loaded are refused as a whole.
LiveSettings read_as_gateway(const RoleRequest& request) {
    return LiveSettings{[request] {
        Settings settings = read_with_overrides(request);
        if (const auto& directory = settings.service.grid_security) {
            const GridSecurity security{*directory};
            static_cast<void>(auth::load_credential(security.host_certificate(), security.host_key()));
        }
        return settings;
    }};
}

/// Only root can make a directory in /run, which a restart of the host empties.
void make_socket_directory_and_leave_root(const fs::path& settings) {
    const fs::path directory = read_site_settings(settings).service.socket.parent_path();
    const std::optional<Account> account = find_account(service_group);
    if (!account)
        refuse("there is no account {} for the services", service_group,
               Remedy{"make it, or run this as theirs"});
    if (::mkdir(directory.c_str(), 0755) == 0 &&
        (::chown(directory.c_str(), account->uid, account->gid) != 0 ||
         ::chmod(directory.c_str(), 0755) != 0))
        fail_on_file("hand over", directory);
    if (::initgroups(service_group, account->gid) != 0 || ::setgid(account->gid) != 0 ||
        ::setuid(account->uid) != 0)
        refuse("cannot become the account {}: {}", service_group, error_text());
    // libpq looks for .pgpass there.
    ::setenv("HOME", account->home.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is one thread so far
}

/// A role that made secrets of its own would not agree with the others.
Secrets secrets_of(const Settings& settings) {
    Secrets secrets{settings.service.secrets};
    if (!secrets.is_complete())
        refuse("cannot read the secrets in {}", quote(secrets.directory.native()),
               Remedy{"run 'htcgridd init' on one host, and copy them to the others"});
    return secrets;
}

void check_switch() {
    const fs::path program = sibling_program(switch_program);
    struct stat status{};
    if (::stat(program.c_str(), &status) != 0 || status.st_uid != 0 || (status.st_mode & S_ISUID) == 0)
        refuse("{0} cannot switch to users: as root, run 'chown root:htcgrid {0}; chmod 4750 {0}'",
               printable(program.native()));
}

/// Tells systemd, if that has started us, so that `systemctl start` returns only once the role serves.
void announce_readiness() {
    std::string path = environment_variable("NOTIFY_SOCKET").value_or("");
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.empty() || path.size() > sizeof address.sun_path) return;
    if (path.starts_with('@')) path.front() = '\0';  // A name outside the file system.
    path.copy(std::data(address.sun_path), path.size());
    constexpr std::string_view message = "READY=1";
    const Fd socket{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    ::sendto(socket.get(), message.data(), message.size(), 0, reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

/// SIGHUP makes this process read its settings again. `step` returns how soon to call it again.
void serve_until_signal(
    const SignalWaiter& signals, const LiveSettings& settings,
    const std::function<Duration()>& step = [] { return 1h; }) {
    announce_readiness();
    for (;;) {
        const std::optional<int> signal = signals.wait(step());
        if (signal == SIGHUP) settings.reload_and_log();
        if (signal.value_or(SIGHUP) != SIGHUP) return;
    }
}

}  // namespace

void initialise_site(const RoleRequest& request) {
    if (::geteuid() == 0) make_socket_directory_and_leave_root(request.settings);
    const Settings settings = read_with_overrides(request);
    db::Connection connection{settings.service.database};
    db::migrate(connection);
    const Secrets secrets{settings.service.secrets};
    make_private_directory(secrets.directory);
    static_cast<void>(dispatcher_options("", LiveSettings{}, secrets));
    static_cast<void>(secrets.delegation());
    write_all(STDERR_FILENO,
              fmt::format("The database is ready. Each host with a role needs a copy of {}.\n",
                          printable(secrets.directory.native())),
              "standard error");
}

void run_gateway(const RoleRequest& request) {
    const SignalWaiter signals{SIGTERM, SIGINT, SIGHUP};
    const LiveSettings live = read_as_gateway(request);
    live.check_reloads_with(check_gateway_can_change);
    const Settings settings = *live.get();
    const ServiceSettings& service = settings.service;
    const Secrets secrets = secrets_of(settings);
    if (!prepare_database(service.database, settings, secrets, signals)) return;
    prepare_file_store(service.database, service.files, store::StoreOwner::site);
    db::HintBus hints{service.database};
    const auto reloading = reload_on_request(live, hints);
    SiteGateway gateway{live, secrets, hints};
    serve_until_signal(signals, live, [&] { return gateway.reconcile(); });
}

void run_dispatcher(const RoleRequest& request) {
    const SignalWaiter signals{SIGTERM, SIGINT, SIGHUP};
    const LiveSettings live = read_as_service(request);
    const Settings settings = *live.get();
    auto options = dispatcher_options(settings.service.database, live, secrets_of(settings));
    if (!prepare_database(options.conninfo, settings, secrets_of(settings), signals)) return;
    prepare_file_store(options.conninfo, settings.service.files, store::StoreOwner::site);
    db::HintBus hints{options.conninfo};
    const auto reloading = reload_on_request(live, hints);
    std::optional<dispatcher::Service> service;
    std::string failures;
    for (const Address& address :
         request.listen ? std::vector{*request.listen} : settings.service.dispatchers) {
        options.address = address;
        try {
            service.emplace(options, hints);
            break;
        } catch (const Error& error) {
            failures += fmt::format("; {}", error.what());
        }
    }
    if (!service)
        refuse("no address in the setting dispatchers belongs to this host and is free{}", failures);
    write_all(STDOUT_FILENO, to_string(Address{options.address.host, service->port()}) + "\n",
              "standard output");
    serve_until_signal(signals, live);
}

void run_controller(const RoleRequest& request) {
    const SignalWaiter signals{SIGTERM, SIGINT, SIGHUP};
    const LiveSettings live = read_as_service(request);
    const Settings settings = *live.get();
    const ServiceSettings& service = settings.service;
    const controller::BatchContext batch{
        .conninfo = service.database,
        .certificate = secrets_of(settings).dispatcher_identity().certificate,
        .dispatchers = [&](const SiteDefinition& /*site*/) { return service.dispatchers; }};
    check_switch();
    if (!prepare_database(service.database, settings, secrets_of(settings), signals)) return;
    db::HintBus hints{service.database};
    const auto reloading = reload_on_request(live, hints);
    const controller::Controller controller{
        {.batch = batch, .settings = live, .holder = store::unique_holder(), .evicts_outsiders = true},
        hints};
    log::info("this controller is ready to lead");
    serve_until_signal(signals, live);
}

}  // namespace htcgrid::server
