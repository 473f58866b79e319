#include "server/personal/serve.hpp"

#include "controller/controller.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/own_account.hpp"
#include "libhtcgrid/client/temporary_gateway.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/remote/ssh.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "server/background/maintenance.hpp"
#include "server/http/free_port.hpp"
#include "server/personal/disk_reserve.hpp"
#include "server/personal/dispatcher_addresses.hpp"
#include "server/personal/grid_listeners.hpp"
#include "server/personal/host_ports.hpp"
#include "server/personal/postgres.hpp"
#include "server/personal/state_files.hpp"
#include "server/personal/supervisor.hpp"
#include "server/service_setup.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<dispatcher::Service> start_dispatcher(const Home& home, dispatcher::Service::Options options,
                                                      db::HintBus& hints) {
    std::unique_ptr<dispatcher::Service> service;
    write_port(home, ListenerKind::dispatcher,
               on_a_free_port(read_port(home, ListenerKind::dispatcher), [&](std::uint16_t port) {
                   options.address = {loopback, port};
                   service = std::make_unique<dispatcher::Service>(options, hints);
               }));
    return service;
}

std::vector<ProcessInfo> list_processes(const Home& home, const PrivatePostgres& postgres) {
    std::vector<ProcessInfo> processes;
    if (const auto pid = postgres.pid()) processes.push_back({"database", *pid});
    processes.push_back({"server", ::getpid()});
    for (const pid_t pid : controller::local_launchers(home)) processes.push_back({"launcher", pid});
    return processes;
}

ApiContext api_context(const Home& home, const LiveSettings& settings, const PrivatePostgres& postgres,
                       DispatcherAddresses& dispatcher_addresses, DiskSpace& disk) {
    const auto account = [own = own_account_info(home)](const std::string& name) {
        if (name == own.name) return own;
        fail(ErrorKind::forbidden,
             "you are mapped to the account {}, and this gateway can run tasks only as {}", quote(name),
             quote(own.name));
    };
    return {.settings = settings,
            .processes = [&] { return list_processes(home, postgres); },
            .account = account,
            .https_port = [&] { return read_port(home, ListenerKind::https).value_or(default_https_port); },
            .gram_port =
                [&] { return read_grid_config(home) ? read_port(home, ListenerKind::gram) : std::nullopt; },
            .grid_security =
                [&] {
                    const std::optional<GridConfig> config = read_grid_config(home);
                    return config ? std::optional{GridSecurity{config->security}} : std::nullopt;
                },
            .dispatchers =
                [&](const std::string& host) {
                    return std::vector{dispatcher_addresses.open(host.empty() ? loopback : host)};
                },
            .dispatcher_certificate = Secrets{home.run()}.dispatcher_identity().certificate,
            .is_admin = [own = account_of(::geteuid()).name](const std::string& name) { return name == own; },
            .disk = &disk};
}

/// Once the page's port has been opened, it reopens with the server, so that a tunnel to it keeps working.
PagePort::Options personal_page(const Home& home) {
    return {.opens_at_once = read_port(home, ListenerKind::page).has_value(),
            .choose = [&](const PagePort::Listen& listen) {
                write_port(home, ListenerKind::page,
                           on_a_free_port(read_port(home, ListenerKind::page), listen));
            }};
}

ResourceSet resources_to_offer(const Home& home) {
    return has_temporary_gateway(home) ? ResourceSet{} : read_offered(home);
}

/// Returns the signal that ended the wait, or nothing if the server is to start over with other resources.
std::optional<int> wait_for_signal_or_new_resources(const Home& home, const RoleLock& lock,
                                                    const SignalWaiter& signals, const ResourceSet& offered,
                                                    const std::function<void()>& open_listeners) {
    while (!lock.is_orphaned()) {
        open_listeners();
        if (const auto signal = signals.wait(2s); signal.value_or(reload_signal) != reload_signal)
            return signal;
        if (resources_to_offer(home) != offered) return std::nullopt;
        reap_children();
        if (!RoleLock::holder(home.supervisor_lock()) && !lock.is_orphaned()) start_role(home, "supervise");
    }
    return SIGTERM;
}

/// The gateway starts even if this fails, as it may on a full disk. The next start tries again.
void find_long_output(const Home& home, const std::string& conninfo) {
    try {
        db::Connection connection{conninfo};
        store::relocate_overflows(connection, home.overflow());
    } catch (const Error& error) {
        log::warn("if this home has been moved, its earlier long output cannot be found: {}", error.what());
    }
}

void run_services(const Home& home, const RoleLock& lock, const SignalWaiter& signals) {
    const LiveSettings live{[&] { return read_settings(home.settings()); }};
    const Settings settings = *live.get();
    const PrivatePostgres postgres{home};
    const std::string conninfo = postgres.conninfo();
    DiskReserve disk{home, conninfo};  // This comes first, since PostgreSQL may need room to start.
    if (!prepare_database(conninfo, settings, {home.run()}, signals, postgres.data_stamp())) return;
    prepare_file_store(conninfo, home.files(), store::StoreOwner::person);
    find_long_output(home, conninfo);

    db::HintBus hints{conninfo};
    const auto reloading = reload_on_request(live, hints);
    auto dispatching = dispatcher_options(conninfo, live, {home.run()});
    dispatching.is_disk_full = [&] { return disk.was_full(); };
    const auto dispatcher = start_dispatcher(home, std::move(dispatching), hints);
    const Address address{loopback, dispatcher->port()};
    DispatcherAddresses dispatcher_addresses{home, *dispatcher};
    const std::jthread reaper = start_reaper(conninfo, hints);
    const std::jthread child_job_submitter = start_child_job_submitter(conninfo, live, hints);
    const std::jthread expiry = start_expiry(conninfo, live, hints, home.overflow());
    const std::jthread mailer = start_mailer(conninfo, hints);
    const std::jthread item_mover = start_item_mover(conninfo, hints);
    const ApiContext api = api_context(home, live, postgres, dispatcher_addresses, disk);
    const controller::BatchContext batch{.conninfo = conninfo,
                                         .paths = {home.batch(), home.overflow(), home.connections()},
                                         .certificate = api.dispatcher_certificate,
                                         .dispatchers =
                                             [&](const SiteDefinition& site) {
                                                 if (site.is_tunnelled()) return std::vector{address};
                                                 return std::vector{dispatcher_addresses.open(
                                                     site.address.empty() ? host_name() : site.address)};
                                             },
                                         .submits_as_itself = true};
    const bool is_temporary = has_temporary_gateway(home);
    GridListeners grid_listeners{home, conninfo, api, hints};
    std::optional<Gateway> gateway;
    std::optional<HostPorts> host_ports;
    const auto open_listeners = [&] {
        if (!is_temporary) grid_listeners.reconcile();
        if (host_ports) host_ports->answer_requests();
    };
    std::optional<int> signal;
    while (!signal) {
        const ResourceSet offered = resources_to_offer(home);
        const auto local = std::make_shared<controller::LocalSite>(
            home, settings, offered, Ticket{.dispatchers = {address}, .certificate = batch.certificate});
        // The server's lock allows only one controller, so a successor need not wait for the lead.
        controller::Controller controller{{batch, live, "personal", local, false, !is_temporary}, hints};
        // This comes first, because `up` assumes that the grid listeners are open once the socket answers.
        open_listeners();
        if (!gateway) {
            gateway.emplace(Gateway::Options{.conninfo = conninfo,
                                             .endpoint = home.run() / Home::api_socket_name,
                                             .api = api,
                                             .page = personal_page(home)},
                            hints);
            host_ports.emplace(home, *gateway);
        }
        log::info("htcgridd {} serves {}, with its dispatcher on {}", version(),
                  count_of(offered.cores, "slot"), to_string(address));
        signal = wait_for_signal_or_new_resources(home, lock, signals, offered, open_listeners);
        if (signal == shutdown_signal && !is_temporary) controller.shut_down();
    }
    if (signal == shutdown_signal) {
        controller::stop_local_launchers(home, settings);
        close_connections(home.connections());
    }
    reap_children();
}

}  // namespace

void serve(const Home& home) {
    const SignalWaiter signals{SIGTERM, SIGINT, SIGHUP, shutdown_signal, reload_signal};
    const auto lock = RoleLock::try_take(home.server_lock());
    if (!lock) fail(ErrorKind::conflict, "a server is running in {} already", quote(home.root().native()));
    log::write_to(home.logs() / "server.log");
    try {
        run_services(home, *lock, signals);
    } catch (const Error& error) {
        // An unavailable database is usually temporary, and the supervisor reports it if it is not.
        if (error.kind() != ErrorKind::unavailable) write_failure(home, error);
        throw;
    }
}

void serve_dispatcher(const Home& home, const Address& address) {
    const SignalWaiter signals{SIGTERM, SIGINT, SIGHUP};
    home.require_up();
    const PrivatePostgres postgres{home};
    const LiveSettings settings{[&] { return read_settings(home.settings()); }};
    if (!prepare_database(postgres.conninfo(), *settings.get(), {home.run()}, signals, postgres.data_stamp()))
        return;
    prepare_file_store(postgres.conninfo(), home.files(), store::StoreOwner::person);
    db::HintBus hints{postgres.conninfo()};
    const auto reloading = reload_on_request(settings, hints);
    auto options = dispatcher_options(postgres.conninfo(), settings, {home.run()});
    options.address = address;
    const dispatcher::Service service{options, hints};
    write_all(STDOUT_FILENO, to_string(Address{address.host, service.port()}) + "\n", "standard output");
    while (!signals.wait(1h)) {
    }
}

void issue_ticket(const Home& home, TicketRequest request) {
    home.require_up();
    Ticket ticket{.secret = random_token(),
                  .dispatchers = std::move(request.dispatchers),
                  .certificate = Secrets{home.run()}.dispatcher_identity().certificate};
    if (ticket.dispatchers.empty())
        ticket.dispatchers.push_back({loopback, read_port(home, ListenerKind::dispatcher).value_or(0)});
    write_ticket(request.file, ticket);  // A path that cannot be written must leave no partition behind.
    const PrivatePostgres postgres{home};
    db::Connection connection{postgres.conninfo()};
    store::put_site(connection, {.name = manual_site, .scheduler = manual_site});
    request.group.owner = account_of(::geteuid()).name;
    ticket.partition =
        store::add_partition(connection, manual_site, request.group, request.time_limit, ticket.secret);
    write_ticket(request.file, ticket);
}

}  // namespace htcgrid::server
