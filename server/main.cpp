#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"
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
    add_parsed_option(command, "FILE", "PATH", "Where to write it", [&](Text text) {
        request.file = text;
    })->required();
    add_parsed_option(command, "--dispatcher", "HOST:PORT",
                      "One to try, in order (repeatable; by default the server's)",
                      [&](Text text) { request.dispatchers.push_back(parse_address(text)); })
        ->take_all();
    add_parsed_option(command, "--project", "NAME", "Take only this project's tasks",
                      [&](Text text) { request.group.project = printable(text); });
    add_parsed_option(command, "--mode", "vn|co", "Take only tasks of this node mode",
                      [&](Text text) { request.group.mode = parse_name<NodeMode>(lower_case(text)); });
    add_parsed_option(command, "--time", "TIME", "End the partition this long from now",
                      [&](Text text) { request.time_limit = parse_duration(text); });
}

CLI::Option* add_config_option(CLI::App& command, RoleRequest& request) {
    return add_parsed_option(command, "--config", "FILE",
                             "The site's settings, such as /etc/htcgrid/htcgrid.toml",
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
    add_role("init", "Check the settings, and make the secrets and the tables", initialise_site);
    CLI::App& gateway =
        add_role("gateway", "Serve users on a socket, and at the grid endpoints", run_gateway);
    add_parsed_option(gateway, "--socket", "PATH", "In place of the setting",
                      [&](Text text) { request.socket = text; });
    add_number_option(gateway, "--https-port", request.https_port, 1, 65535, "In place of the setting");
    add_number_option(gateway, "--gram-port", request.gram_port, 1, 65535, "In place of the setting");
    add_number_option(gateway, "--page-port", request.page_port, 1, 65535, "In place of the setting");
    add_parsed_option(gateway, "--monitoring", "ADDRESS:PORT", "In place of the setting",
                      [&](Text text) { request.monitoring = parse_address(text); });
    CLI::App& dispatcher =
        *app.add_subcommand("dispatcher",
                            "Serve launchers, and print the address; without --config, for the home")
             ->group("Site mode")
             ->callback([&] {
                 request.settings.empty()
                     ? serve_dispatcher(home, request.listen.value_or(Address{"127.0.0.1", 0}))
                     : run_dispatcher(request);
             });
    add_config_option(dispatcher, request);
    add_parsed_option(
        dispatcher, "--listen", "HOST:PORT",
        "By default the first of the setting dispatchers that is free here, or a port on loopback",
        [&](Text text) { request.listen = parse_address(text); });
    add_role("controller", "Order and release partitions, while it is the one that leads", run_controller);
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
        "The services of htcgrid. For personal mode, in $HTCGRID_HOME, 'htcgrid up' starts them for you.",
        program_name};
    app.require_subcommand(1);
    CLI::App& up =
        *app.add_subcommand("up", "Start personal mode")->callback([&] { bring_up(home, up_request); });
    add_number_option(up, "--slots", up_request.slots, 0, limits::slots,
                      "Tasks to run at once on this machine");
    add_parsed_option(up, "--resource", "NAME=AMOUNT", "A named resource of this machine (repeatable)",
                      [&](const std::string& text) { up_request.resources.push_back(text); })
        ->take_all();
    up.add_flag("--take-over", up_request.takes_over, "Move the gateway here from a host that is gone");
    up.add_flag("--upgrade-database", up_request.upgrades_database,
                "First move the database to the newest PostgreSQL");
    add_number_option(up, "--for", up_request.temporary_user, 1, std::numeric_limits<int>::max(),
                      "Start a temporary gateway, which stops when the process N has ended");
    up.add_flag("--grid", up_request.grid, "Open the grid endpoints");
    add_parsed_option(up, "--grid-security", "DIR", "Their certificates and grid-mapfile",
                      [&](const std::string& text) { up_request.grid_security = text; });
    add_number_option(up, "--https-port", up_request.https_port, 1, 65535, "The port for HTTPS");
    add_number_option(up, "--gram-port", up_request.gram_port, 1, 65535, "The port for GRAM5");
    app.add_subcommand("down", "Stop personal mode")->callback([&] { take_down(home); });
    app.add_subcommand("supervise", "Keep PostgreSQL and the server running")->callback([&] {
        supervise(home);
    });
    app.add_subcommand("allocation", "Run launchers for the commands in this batch job")->callback([&] {
        supervise_allocation(home);
    });
    app.add_subcommand("watch-batch-job", "Stop the gateway once this batch job has ended")->callback([&] {
        watch_batch_job(home);
    });
    app.add_subcommand("serve", "Run the gateway, a dispatcher and the controller")->callback([&] {
        HostOwnership ownership{home, HostOwnership::Children::killed};
        serve(home);
    });
    add_ticket_options(
        *app.add_subcommand("ticket", "Like 'htcgrid ticket', for dispatchers of your choice")->callback([&] {
            issue_ticket(home, ticket);
        }),
        ticket);
    add_site_roles(app, home, role);
    CLI::App& examine = *app.add_subcommand("doctor", "Check the installation; without --config, the home");
    add_config_option(examine, role);
    std::optional<std::string> credential;
    add_parsed_option(examine, "--credential", "FILE",
                      "Only say how this proxy or grid token would be mapped",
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
