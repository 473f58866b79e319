#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/config/arguments.hpp"
#include "server/doctor/doctor.hpp"
#include "server/personal/allocation.hpp"
#include "server/personal/batch_job_watch.hpp"
#include "server/personal/host_ownership.hpp"
#include "server/personal/lifecycle.hpp"
#include "server/personal/serve.hpp"
#include "server/personal/supervisor.hpp"
#include "server/site/roles.hpp"

namespace htcgrid::server {
namespace {

constexpr const char* program_name = "htcgridd";

void add_ticket_options(CLI::App& command, TicketRequest& request) {
    using Text = const std::string&;
    add_parsed_option(command, "FILE", "PATH", "The ticket file to write", [&](Text text) {
        request.file = text;
    })->required();
    add_parsed_option(
        command, "--dispatcher", "HOST:PORT",
        "A dispatcher that the launchers try, in the order given (repeatable; default: the gateway's own)",
        [&](Text text) { request.dispatchers.push_back(parse_address(text)); })
        ->take_all();
    add_parsed_option(command, "--project", "NAME", "Let the launchers run only this project's tasks",
                      [&](Text text) { request.group.project = printable(text); });
    add_parsed_option(command, "--mode", "vn|co",
                      "Let the launchers run only tasks that were submitted with this --mode",
                      [&](Text text) { request.group.mode = parse_name<NodeMode>(lower_case(text)); });
    add_parsed_option(command, "--time", "TIME",
                      "Let the ticket expire and its launchers exit after this long",
                      [&](Text text) { request.time_limit = parse_duration(text); });
}

CLI::Option* add_config_option(CLI::App& command, RoleRequest& request) {
    return add_parsed_option(command, "--config", "FILE",
                             "The settings file of site mode, such as /etc/htcgrid/htcgrid.toml",
                             [&](const std::string& text) { request.settings = text; });
}

void add_site_roles(CLI::App& app, const Home& home, RoleRequest& request) {
    using Text = const std::string&;
    const auto add_role = [&](Text name, Text help, void (*role)(const RoleRequest&)) -> CLI::App& {
        CLI::App& command = *app.add_subcommand(name, help)->group("Site mode")->callback([&request, role] {
            role(request);
        });
        add_config_option(command, request)->required();
        return command;
    };
    add_role("init", "Check the settings, and create the secrets and the database tables", initialise_site);
    CLI::App& gateway =
        add_role("gateway", "Serve users' requests on a Unix socket and on the grid ports", run_gateway);
    add_parsed_option(gateway, "--socket", "PATH", "Listen on this socket, whatever the settings file says",
                      [&](Text text) { request.socket = text; });
    add_number_option(gateway, "--https-port", request.https_port, 1, 65535,
                      "Serve HTTPS on this port, whatever the settings file says");
    add_number_option(gateway, "--gram-port", request.gram_port, 1, 65535,
                      "Serve GRAM5 on this port, whatever the settings file says");
    add_number_option(gateway, "--page-port", request.page_port, 1, 65535,
                      "Serve the status page on this port, whatever the settings file says");
    add_parsed_option(gateway, "--monitoring", "ADDRESS:PORT",
                      "Serve metrics and health checks at this address, whatever the settings file says",
                      [&](Text text) { request.monitoring = parse_address(text); });
    CLI::App& dispatcher =
        *app.add_subcommand("dispatcher",
                            "Hand tasks to the launchers on the nodes, and record the results\n"
                            "It prints the address that it listens on. Without --config, it serves the "
                            "personal gateway in $HTCGRID_HOME.")
             ->group("Site mode")
             ->callback([&] {
                 request.settings.empty()
                     ? serve_dispatcher(home, request.listen.value_or(Address{"127.0.0.1", 0}))
                     : run_dispatcher(request);
             });
    add_config_option(dispatcher, request);
    add_parsed_option(dispatcher, "--listen", "HOST:PORT",
                      "The address to listen on (default: the first address in the setting 'dispatchers' "
                      "that is free on this host, or else a loopback port)",
                      [&](Text text) { request.listen = parse_address(text); });
    add_role("controller",
             "Submit and release the batch jobs (partitions) in which tasks run\n"
             "Several controllers may run, of which one is active at a time.",
             run_controller);
}

int run(int argc, char** argv) {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // If it came ignored, no child could be waited for.
    raise_soft_limits();
    const Home home = Home::from_environment();
    UpRequest up_request;
    RoleRequest role;
    TicketRequest ticket;
    bool json = false;

    CLI::App app{
        "Runs the services of htcgrid. In personal mode, 'htcgrid up' starts them for you in $HTCGRID_HOME. "
        "In site mode, where one gateway serves many users, an administrator starts each service.",
        program_name};
    app.formatter(std::make_shared<HelpFormatter>());
    app.require_subcommand(1);
    CLI::App& up =
        *app.add_subcommand("up", "Start the personal gateway, as 'htcgrid up' does")->callback([&] {
            bring_up(home, up_request);
        });
    add_number_option(up, "--slots", up_request.slots, 0, limits::slots,
                      "The number of this machine's cores that tasks may use");
    add_parsed_option(up, "--resource", "NAME=AMOUNT",
                      "Offer a named resource on this machine, such as fpga=2 (repeatable)",
                      [&](const std::string& text) { up_request.resources.push_back(text); })
        ->take_all();
    up.add_flag("--take-over", up_request.takes_over,
                "Move the gateway to this host from one that has crashed or is gone");
    up.add_flag("--upgrade-database", up_request.upgrades_database,
                "Before starting, move the database to the newest PostgreSQL that is installed");
    add_number_option(up, "--for", up_request.temporary_user, 1, std::numeric_limits<int>::max(),
                      "Start a temporary gateway, which stops when the process with id N has ended");
    up.add_flag("--grid", up_request.grid, "Also accept grid clients and HTTPS on the loopback address");
    add_parsed_option(up, "--grid-security", "DIR",
                      "Take the certificates and the grid-mapfile from this directory",
                      [&](const std::string& text) { up_request.grid_security = text; });
    add_number_option(up, "--https-port", up_request.https_port, 1, 65535, "The port for HTTPS");
    add_number_option(up, "--gram-port", up_request.gram_port, 1, 65535, "The port for GRAM5");
    app.add_subcommand("down", "Stop the personal gateway, as 'htcgrid down' does")->callback([&] {
        take_down(home);
    });
    app.add_subcommand("supervise", "Start PostgreSQL and the server, and restart them if they die")
        ->callback([&] { supervise(home); });
    app.add_subcommand("allocation", "Start launchers on this batch job's nodes, for 'htcgrid run' inside it")
        ->callback([&] { supervise_allocation(home); });
    app.add_subcommand("watch-batch-job", "Stop the gateway once this batch job has ended")->callback([&] {
        watch_batch_job(home);
    });
    app.add_subcommand("serve", "Run the gateway, a dispatcher and the controller in one process")
        ->callback([&] {
            HostOwnership ownership{home, HostOwnership::Children::killed};
            serve(home);
        });
    add_ticket_options(
        *app.add_subcommand("ticket",
                            "Write a ticket file like 'htcgrid ticket', for dispatchers of your choice")
             ->callback([&] { issue_ticket(home, ticket); }),
        ticket);
    add_site_roles(app, home, role);
    CLI::App& examine =
        *app.add_subcommand("doctor", "Check the installation; without --config, check the personal gateway");
    add_config_option(examine, role);
    std::optional<std::string> credential;
    add_parsed_option(examine, "--credential", "FILE",
                      "Only show the account and project that the gateway would give to this proxy "
                      "certificate or grid token",
                      [&](const std::string& file) { credential = read_file(file, mebibyte); });
    examine.add_flag("--json", json, "Print JSON");
    app.footer("Example:\n  htcgridd gateway --config /etc/htcgrid/htcgrid.toml");
    if (!parse_arguments(app, argc, argv) || !examine.parsed()) return exit_success;
    if (credential) {
        return doctor::print_report(
            role.settings.empty() ? examine_credential_at_home(*credential, home)
                                  : examine_credential_at_site(*credential, fs::absolute(role.settings)),
            json);
    }
    return doctor::print_report(
        role.settings.empty() ? examine_home(home) : examine_site(fs::absolute(role.settings)), json);
}

}  // namespace
}  // namespace htcgrid::server

int main(int argc, char** argv) {
    using namespace htcgrid::server;
    htcgrid::tune_allocator();
    return htcgrid::run_program(program_name, [&] { return run(argc, argv); });
}
