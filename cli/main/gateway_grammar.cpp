// The options of the commands that start, inspect and set up the gateway.
#include "cli/commands/gateway_commands.hpp"
#include "cli/main/grammar.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::cli {
namespace {

void add_info(Grammar& grammar) {
    const auto command =
        grammar.add("info", "Show the busy and free cores, the waiting tasks, the sites and the partitions",
                    "htcgrid info --json", show_info);
    InfoCommand& options = command.options;
    add_parsed_option(command.app, "--format", "FORMAT",
                      "The output format: text, json, glue1, glue2, mds or prometheus",
                      [&](Text text) {
                          const std::string format =
                              one_of(text, std::array{"text", "json", "glue1", "glue2", "mds", "prometheus"});
                          options.json = format == "json";
                          options.format = find_name<info::Format>(format);
                      })
        ->excludes("--json");
}

void add_up_and_down(Grammar& grammar) {
    const auto [app, options] =
        grammar.add("up",
                    "Start your personal gateway, or restart those of its processes that have died\n"
                    "The gateway is the background service that stores your jobs and starts their tasks. It "
                    "keeps its database, settings and logs in $HTCGRID_HOME (default: ~/.htcgrid).",
                    "htcgrid up --slots 8", up);
    add_number_option(
        app, "--slots", options.slots, 0, limits::slots,
        "The number of this machine's cores that tasks may use. Later starts remember it (default: all)");
    add_text_option(app, "--resource", "NAME=AMOUNT",
                    "Offer a named resource on this machine, such as fpga=2. Later starts remember it, and "
                    "an amount of 0 removes it (repeatable)",
                    options.resources)
        ->take_all();
    app.add_flag("--take-over", options.takes_over,
                 "Move the gateway to this host from one that has crashed or is gone. This is refused if the "
                 "gateway there is still running");
    app.add_flag("--upgrade-database", options.upgrades_database,
                 "Before starting, move the database to the newest PostgreSQL that is installed");
    app.add_flag("--grid", options.opens_grid,
                 "Also accept grid clients and HTTPS on the loopback address, until the next 'htcgrid down'");
    add_text_option(app, "--grid-security", "DIR",
                    "Take hostcert.pem, hostkey.pem, certificates/ and grid-mapfile from this directory "
                    "(default: htcgrid makes its own certificate authority)",
                    options.grid_security);
    add_number_option(app, "--https-port", options.https_port, 1, 65535,
                      "The port for HTTPS (default: the port used last time, else 8443, else any free port)");
    add_number_option(app, "--gram-port", options.gram_port, 1, 65535,
                      "The port for GRAM5 (default: the port used last time, else 2119, else any free port)");
    grammar.add(
        "down",
        "Stop your personal gateway\n"
        "Jobs are kept. Tasks that were running start again from the beginning after the next 'htcgrid up'.",
        "htcgrid down", down);
}

void add_env(Grammar& grammar) {
    const auto [app, options] =
        grammar.add("env", "Print shell commands that set the variables for reaching the running gateway",
                    R"sh(eval "$(htcgrid env)"; psql "$HTCGRID_DATABASE")sh", env);
    app.add_flag("--slurm", options.slurm,
                 "Instead, print commands that put htcgrid's own sbatch, squeue, srun and other Slurm "
                 "commands first on the PATH");
}

void add_doctor(Grammar& grammar) {
    const auto [app, options] =
        grammar.add("doctor", "Check the installation, and say how to fix each problem",
                    "htcgrid doctor --config /etc/htcgrid/htcgrid.toml", run_doctor);
    add_text_option(
        app, "--config", "FILE",
        "Check a multi-user installation (site mode) that has this settings file. Run this as root",
        options.config);
    add_text_option(app, "--credential", "FILE",
                    "Only show the account and project that the gateway would give to this proxy certificate "
                    "or grid token",
                    options.credential);
}

void add_pools(Grammar& grammar) {
    CLI::App& resource = grammar.add_with_verbs(
        "resource",
        "Set, list or remove resource pools that all tasks share, such as software licences\n"
        "A task takes from a pool with --resource NAME=AMOUNT, and waits while too little is left.",
        "htcgrid resource set solver 20\n"
        "  htcgrid submit --array 1-500 --resource solver=1 -- ./solve {}");
    const auto setting = grammar.add(resource, "set", "Create a pool, or change its amount", set_pool);
    add_argument(setting.app, "NAME", setting.options.name,
                 "The name of the pool, which tasks give to --resource");
    add_argument(setting.app, "AMOUNT", setting.options.amount,
                 "The total amount that all running tasks together may use");
    grammar.add(resource, "list", "List the pools, and how much of each is in use", list_pools);
    const auto removing = grammar.add(resource, "remove", "Remove a pool", remove_pool);
    add_argument(removing.app, "NAME", removing.options.name, "The name of the pool");
}

void add_tokens(Grammar& grammar) {
    CLI::App& token = grammar.add_with_verbs(
        "token", "Create, list or revoke the tokens with which you use the gateway over HTTPS",
        "export HTCGRID_TOKEN=$(htcgrid token create --name laptop --time 90d)");
    const auto creating =
        grammar.add(token, "create", "Create a token and print it; it cannot be shown again", create_token);
    add_text_option(creating.app, "--name", "NAME", "A name that reminds you what the token is for",
                    creating.options.request.name);
    add_time_option(creating.app, "--time",
                    "Let the token expire after this long, such as 90d (default: never)",
                    creating.options.request.lifetime);
    grammar.add(token, "list", "List your tokens", list_tokens);
    const auto revoking = grammar.add(token, "revoke", "Revoke a token", revoke_token);
    add_argument(revoking.app, "TOKEN", revoking.options.name, "The token's number or name");
}

}  // namespace

void add_gateway_commands(Grammar& grammar) {
    for (const auto add : {add_info, add_up_and_down, add_env, add_doctor, add_pools, add_tokens})
        add(grammar);
}

}  // namespace htcgrid::cli
