#include "server/personal/serve.hpp"

#include "controller/controller.hpp"
#include "controller/local_site.hpp"
#include "launcher/dispatcher/identity.hpp"
#include "launcher/dispatcher/service.hpp"
#include "libhtcgrid/api/own_account.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/migrate.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/lock.hpp"
#include "libhtcgrid/system/program.hpp"
#include "server/personal/grid_doors.hpp"
#include "server/personal/notes.hpp"
#include "server/personal/postgres.hpp"
#include "server/personal/supervisor.hpp"
#include "server/reaper.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

constexpr const char* loopback = "127.0.0.1";
constexpr const char* manual_site = "manual";

/// False if a signal came first.
bool prepare_database(const std::string& conninfo, const SignalWaiter& signals) {
    db::Connection connection{conninfo};
    log::Complaint complain;
    for (auto pause = 10ms;; pause = std::min(pause + 10ms, 500ms)) {
        try {
            db::migrate(connection);
            return true;
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::unavailable) throw;
            if (pause == 500ms) complain(error.what());
        }
        if (signals.wait(pause)) return false;
    }
}

std::unique_ptr<dispatcher::Service> start_dispatcher(const Home& home, dispatcher::Service::Options options,
                                                      db::HintBus& hints) {
    std::unique_ptr<dispatcher::Service> service;
    write_port(home, on_a_free_port(read_port(home), [&](std::uint16_t port) {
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

ApiContext api_context(const Home& home, const Settings& settings, const PrivatePostgres& postgres) {
    const auto account = [own = own_account_info(home)](const std::string& name) {
        if (name == own.name) return own;
        fail(ErrorKind::forbidden,
             "you are mapped to the account {}, and this gateway can run tasks only as {}", quote(name),
             quote(own.name));
    };
    return {.settings = settings,
            .processes = [&] { return list_processes(home, postgres); },
            .account = account,
            .https_port = [&] { return read_https_port(home).value_or(usual_https_port); }};
}

/// Returns the signal that ended the wait, or nothing if the server is to start over with other slots.
std::optional<int> stand_by(const Home& home, const RoleLock& lock, const SignalWaiter& signals, int slots,
                            GridDoors& doors) {
    while (!lock.is_orphaned()) {
        if (const auto signal = signals.wait(250ms)) return signal;
        if (read_slots(home) != slots) return std::nullopt;
        doors.tend();
        reap_children();
        if (!RoleLock::holder(home.supervisor_lock()) && !lock.is_orphaned()) start_role(home, "supervise");
    }
    return SIGTERM;
}

void run_services(const Home& home, const RoleLock& lock, const SignalWaiter& signals) {
    const Settings settings = read_settings(home.settings());
    const PrivatePostgres postgres{home};
    const std::string conninfo = postgres.conninfo();
    if (!prepare_database(conninfo, signals)) return;

    db::HintBus hints{conninfo};
    const net::TlsIdentity identity = dispatcher::load_or_create_identity(identity_file(home));
    const auto dispatcher = start_dispatcher(home,
                                             {.conninfo = conninfo,
                                              .settings = settings,
                                              .identity = identity,
                                              .sealing_secret = sealing_secret(home)},
                                             hints);
    const Address address{loopback, dispatcher->port()};
    const std::jthread reaper = start_reaper(conninfo, hints);
    const ApiContext api = api_context(home, settings, postgres);
    GridDoors doors{home, conninfo, api, hints};
    std::optional<Gateway> gateway;
    std::optional<int> signal;
    while (!signal) {
        const int slots = read_slots(home);
        std::vector<std::unique_ptr<controller::Site>> sites;
        sites.push_back(std::make_unique<controller::LocalSite>(home, settings, slots, address));
        const controller::Controller controller{
            conninfo,
            hints,
            std::move(sites),
            {.dispatchers = {address}, .certificate = identity.certificate}};
        doors.tend();  // First: when the socket answers, `up` takes the doors to be open.
        if (!gateway)
            gateway.emplace(Gateway::Options{conninfo, home.run() / Home::api_socket_name, api}, hints);
        log::info("htcgridd {} serves {}, with its dispatcher on {}", version(), count_of(slots, "slot"),
                  to_string(address));
        signal = stand_by(home, lock, signals, slots, doors);
    }
    if (signal == wind_down_signal) controller::stop_local_launchers(home, settings);
    reap_children();
}

}  // namespace

void serve(const Home& home) {
    const SignalWaiter signals{SIGTERM, SIGINT, SIGHUP, wind_down_signal};
    const auto lock = RoleLock::try_take(home.server_lock());
    if (!lock) fail(ErrorKind::conflict, "a server is running in {} already", quote(home.root().native()));
    log::write_to(home.logs() / "server.log");
    try {
        run_services(home, *lock, signals);
    } catch (const Error& error) {
        // The database's absence passes, and the supervisor reports it if it does not.
        if (error.kind() != ErrorKind::unavailable) write_failure(home, error);
        throw;
    }
}

void serve_dispatcher(const Home& home, const Address& address) {
    const SignalWaiter signals{SIGTERM, SIGINT, SIGHUP};
    home.require_up();
    const PrivatePostgres postgres{home};
    if (!prepare_database(postgres.conninfo(), signals)) return;
    db::HintBus hints{postgres.conninfo()};
    const dispatcher::Service service{{.conninfo = postgres.conninfo(),
                                       .settings = read_settings(home.settings()),
                                       .address = address,
                                       .identity = dispatcher::load_or_create_identity(identity_file(home)),
                                       .sealing_secret = sealing_secret(home)},
                                      hints};
    write_all(STDOUT_FILENO, to_string(Address{address.host, service.port()}) + "\n", "standard output");
    while (!signals.wait(1h)) {
    }
}

void issue_ticket(const Home& home, TicketRequest request) {
    home.require_up();
    Ticket ticket{.secret = random_token(),
                  .dispatchers = std::move(request.dispatchers),
                  .certificate = dispatcher::load_or_create_identity(identity_file(home)).certificate};
    if (ticket.dispatchers.empty()) ticket.dispatchers.push_back({loopback, read_port(home).value_or(0)});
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
