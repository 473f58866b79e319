// The options of the commands that start, inspect and set up the gateway.
#include "cli/commands/gateway_commands.hpp"
#include "cli/main/grammar.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::cli {
namespace {

void add_info(Grammar& grammar) {
    const auto command = grammar.add("info", "Show slots, queues, partitions and utilisation",
                                     "htcgrid info --json", show_info);
    InfoCommand& options = command.options;
    add_parsed_option(command.app, "--format", "FORMAT", "text, json, glue1, glue2, mds or prometheus",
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
        grammar.add("up", "Start personal mode in $HTCGRID_HOME (~/.htcgrid), or whatever of it has died",
                    "htcgrid up --slots 8", up);
    add_number_option(app, "--slots", options.slots, 0, limits::slots,
                      "Cores to use on this machine (all; remembered for later starts)");
    add_text_option(app, "--resource", "NAME=AMOUNT",
                    "A named resource of this machine (repeatable; remembered; 0 removes it)",
                    options.resources)
        ->take_all();
    app.add_flag("--take-over", options.takes_over,
                 "Move the gateway here from a host that is gone, if that shows no sign of life");
    app.add_flag("--upgrade-database", options.upgrades_database,
                 "First move the database to the newest PostgreSQL that is installed");
    app.add_flag("--grid", options.opens_grid, "Open HTTPS and WS-GRAM on loopback, until the next down");
    add_text_option(app, "--grid-security", "DIR",
                    "With its hostcert.pem, hostkey.pem, certificates/ and grid-mapfile (a CA of our own)",
                    options.grid_security);
    add_number_option(app, "--https-port", options.https_port, 1, 65535,
                      "HTTPS on this port (the last one, 8443, or any that is free)");
    add_number_option(app, "--gram-port", options.gram_port, 1, 65535,
                      "GRAM5 on this port (the last one, 2119, or any that is free)");
    grammar.add("down", "Stop personal mode; running tasks start afresh at the next up", "htcgrid down",
                down);
}

void add_env(Grammar& grammar) {
    const auto [app, options] = grammar.add("env", "Print shell exports for the running gateway",
                                            R"sh(eval "$(htcgrid env)"; psql "$HTCGRID_DATABASE")sh", env);
    app.add_flag("--slurm", options.slurm,
                 "Instead, put htcgrid's own sbatch, squeue, srun and the like first on the PATH");
}

void add_doctor(Grammar& grammar) {
    const auto [app, options] =
        grammar.add("doctor", "Check the installation, and say how to mend each fault",
                    "htcgrid doctor --config /etc/htcgrid/htcgrid.toml", run_doctor);
    add_text_option(app, "--config", "FILE",
                    "Check the services of site mode that have these settings, as root", options.config);
    add_text_option(app, "--credential", "FILE",
                    "Only say how the gateway would map this proxy or grid token", options.credential);
}

void add_pools(Grammar& grammar) {
    CLI::App& resource =
        grammar.add_with_verbs("resource", "Set, list or remove pools that all tasks share, such as licences",
                               "htcgrid resource set solver 20\n"
                               "  htcgrid submit --array 1-500 --resource solver=1 -- ./solve {}");
    const auto setting = grammar.add(resource, "set", "Make a pool, or change its amount", set_pool);
    add_argument(setting.app, "NAME", setting.options.name, "What tasks will call it");
    add_argument(setting.app, "AMOUNT", setting.options.amount,
                 "How much all running tasks together may have");
    grammar.add(resource, "list", "List the pools, and how much of each is in use", list_pools);
    const auto removing = grammar.add(resource, "remove", "Remove a pool", remove_pool);
    add_argument(removing.app, "NAME", removing.options.name, "The pool");
}

void add_tokens(Grammar& grammar) {
    CLI::App& token =
        grammar.add_with_verbs("token", "Make, list or revoke bearer tokens for the HTTPS listener",
                               "export HTCGRID_TOKEN=$(htcgrid token create --name laptop --time 90d)");
    const auto creating = grammar.add(token, "create", "Print a new token", create_token);
    add_text_option(creating.app, "--name", "NAME", "What it is for", creating.options.request.name);
    add_time_option(creating.app, "--time", "It expires after this long (never)",
                    creating.options.request.lifetime);
    grammar.add(token, "list", "List your tokens", list_tokens);
    const auto revoking = grammar.add(token, "revoke", "Revoke a token", revoke_token);
    add_argument(revoking.app, "TOKEN", revoking.options.name, "Its number or its name");
}

}  // namespace

void add_gateway_commands(Grammar& grammar) {
    for (const auto add : {add_info, add_up_and_down, add_env, add_doctor, add_pools, add_tokens})
        add(grammar);
}

}  // namespace htcgrid::cli
