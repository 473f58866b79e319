// The options of the commands for sites, their partitions, and clusters within those.
#include "cli/commands/site_commands.hpp"
#include "cli/main/grammar.hpp"
#include "cli/main/job_options.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

void add_site_settings(CLI::App& app, AddSiteCommand& command) {
    SiteDefinition& site = command.site;
    add_argument(app, "NAME", site.name, "A name of your choice for the site");
    // Options are read in the order in which they are added, so the others override the preset.
    add_parsed_option(app, "--preset", "NAME|FILE",
                      "Start from the ready-made settings for a computing centre; see 'htcgrid site presets'",
                      [&command](Text text) { apply_preset(command, text); });
    for (const SiteSetting& setting : site_settings()) {
        const std::string name = "--" + replace_all(setting.key, "_", "-");
        const auto read = [&site, &setting](Text text) { setting.read(site, text); };
        if (setting.value_name == nullptr) {
            // The count is negative for --whole-nodes=false, which overrides a preset.
            const auto read_flag = [read](std::int64_t count) { read(count > 0 ? "true" : "false"); };
            app.add_flag_function(name, read_flag, setting.help);
            continue;
        }
        CLI::Option* const option = add_parsed_option(app, name, setting.value_name, setting.help, read);
        if (setting.is_list) option->take_all();
    }
}

void add_sites(Grammar& grammar) {
    CLI::App& site = grammar.add_with_verbs(
        "site",
        "Add, list, test or remove sites, which are the scheduler queues where tasks can run\n"
        "When tasks are waiting, htcgrid submits batch jobs to a site and runs the tasks inside them. It "
        "calls these batch jobs partitions. What Slurm calls a partition is the site's --queue.",
        "htcgrid site add cluster --scheduler slurm --queue short --nodes 4 --time 2h\n"
        "  htcgrid site add far --scheduler slurm --ssh me@login.example.org\n"
        "  htcgrid site program far 'blastp@2.14=/opt/blast/bin/blastp; module load blast'\n"
        "  htcgrid site test cluster");
    const auto adding = grammar.add(
        site, "add",
        "Add a site, or replace all the settings of an existing one\n"
        "The options describe the site's partitions: the batch jobs that htcgrid submits to run tasks in.",
        add_site);
    add_site_settings(adding.app, adding.options);

    const auto showing = grammar.add(
        site, "show",
        "Print the submit command and the batch scripts that htcgrid gives to a site's scheduler", show_site);
    add_argument(showing.app, "NAME", showing.options.name, "The name of the site");

    const auto presets = grammar.add(
        site, "presets", "List the ready-made settings for known computing centres, or print one of them",
        show_presets);
    presets.app.add_option("NAME", presets.options.name, "The preset to print")->type_name("");

    const auto registering =
        grammar.add(site, "program", "Register a program that is installed at a site, for use with --program",
                    register_program);
    add_argument(registering.app, "SITE", registering.options.site, "The name of the site");
    add_argument(registering.app, "PROGRAM", registering.options.program,
                 "NAME[@VERSION]=PATH[;SETUP]. SETUP is a command, such as 'module load blast', that a login "
                 "shell runs before the program");
    registering.app.add_flag("--remove", registering.options.removes,
                             "Instead, remove NAME[@VERSION] from the site's registered programs");

    const auto testing = grammar.add(
        site, "test", "Run one task in a small batch job at a site, and explain any failure", test_site);
    add_argument(testing.app, "NAME", testing.options.request.site, "The name of the site");
    add_text_option(testing.app, "--project", "NAME",
                    "The project to charge, which the scheduler gets as its account",
                    testing.options.request.project);
    add_time_option(testing.app, "--timeout", "Give up after this long, with exit status 3",
                    testing.options.timeout);

    grammar.add(site, "list", "List the sites", list_sites);
    const auto removing = grammar.add(
        site, "remove", "Remove a site; tasks that are running there are allowed to finish", remove_site);
    add_argument(removing.app, "NAME", removing.options.name, "The name of the site");
}

void add_discover(Grammar& grammar) {
    const auto [app, options] =
        grammar.add("discover", "Show which sites can run a task with given needs, and why the others cannot",
                    "htcgrid discover --program blastp@2.12+ --cpus 16 --memory 64G", discover);
    add_resource_options(app, options.needs, "What each task needs");
    add_allocation_options(app, options.needs);
    add_software_options(app, options.program, options.needs);
    for (const char* const unused : {"--pin", "--warn"}) app.remove_option(app.get_option(unused));
}

void add_copy(Grammar& grammar) {
    const auto [app, options] =
        grammar.add("cp", "Copy files and directories to, from or between sites",
                    "htcgrid cp src Makefile far:model/ && htcgrid cp far:model/result.nc .", copy);
    add_argument(app, "PATH", options.paths,
                 "The sources, and then the destination. In SITE:PATH, a relative path starts at your home "
                 "directory at that site");
}

void add_partitions(Grammar& grammar) {
    const auto [app, options] = grammar.add(
        "partitions", "List the batch jobs (partitions) that htcgrid has submitted to run your tasks in",
        "htcgrid partitions --all", list_partitions);
    app.add_flag("--all", options.all, "Also list the last 100 partitions that have ended, with the reason");
    add_number_option(app, "--limit", options.limit, 1, limits::page_rows, "Like --all, but list the last N");
}

void add_usage(Grammar& grammar) {
    const auto command = grammar.add(
        "usage", "Show the core-hours that were used and that were left idle, by user and project",
        "htcgrid usage --since 30d --format csv", show_usage);
    CLI::App& app = command.app;
    UsageCommand& options = command.options;
    add_parsed_option(app, "--format", "FORMAT", "The output format: text, json or csv", [&](Text text) {
        const std::string format = one_of(text, std::array{"text", "json", "csv"});
        options.json = format == "json";
        options.csv = format == "csv";
    })->excludes("--json");
    app.add_flag("--csv", options.csv, "Print CSV")->excludes("--json", "--format");
    add_time_option(app, "--since",
                    "Count only partitions that existed within this period before now, such as 30d",
                    options.since);
    add_text_option(app, "--site", "NAME", "Count only this site", options.site);
    add_user_options(app, options.users);
}

void add_ticket(Grammar& grammar) {
    const auto [app, options] = grammar.add(
        "ticket",
        "Write a ticket file, with which you can start htcgrid-launcher on nodes yourself\n"
        "A launcher is the process that runs tasks on a node. The ticket tells it how to reach the gateway, "
        "and holds a secret. The launchers of one ticket count as one partition.",
        "htcgrid ticket --address login1 my.ticket && srun htcgrid-launcher my.ticket", write_ticket);
    api::TicketRequest& request = options.request;
    add_text_option(app, "FILE", "", "The ticket file to write", options.file);
    add_number_option(app, "--revoke", options.revoke, 1, highest_index,
                      "Instead, revoke the ticket of partition N, and stop its launchers");
    add_text_option(app, "--address", "HOST",
                    "The host name or address by which the nodes reach this machine (default: the launchers "
                    "must run on this machine)",
                    request.address);
    add_text_option(app, "--project", "NAME", "Let the launchers run only this project's tasks",
                    request.project);
    add_parsed_option(app, "--mode", "vn|co",
                      "Let the launchers run only tasks that were submitted with this --mode",
                      [&request](Text text) { request.mode = parse_name<NodeMode>(lower_case(text)); });
    add_time_option(app, "--time",
                    "Let the ticket expire and its launchers exit after this long (default: 1d)",
                    request.time);
}

void add_cluster_options(CLI::App& app, StartClusterCommand& options) {
    JobDescription& job = options.needs;
    add_argument(app, "RECIPE", options.recipe,
                 "What to start: spark, gridengine, or the path of a recipe file");
    add_text_option(app, "--site", "NAME",
                    "The site to run at. It can be left out if there is only one batch site", job.site);
    add_number_option(app, "--nodes", job.resources.nodes, 1, limits::nodes,
                      "The number of whole nodes (default: 1)");
    add_time_limit_option(
        app, "Stop the cluster after this long (default: the longest time that the site allows)", job);
    add_time_option(app, "--timeout",
                    "Give up if the cluster is not ready after this long, with exit status 3",
                    options.timeout);
    add_text_option(app, "--project", "NAME",
                    "The project to charge, which the scheduler gets as its account", job.project);
    add_variables_option(app, options.variables);
}

void add_clusters(Grammar& grammar) {
    CLI::App& cluster = grammar.add_with_verbs(
        "cluster", "Start, use or stop a private Spark or Grid Engine cluster inside one batch job",
        "id=$(htcgrid cluster start spark --site north --nodes 4 --time 2h)\n"
        "  eval \"$(htcgrid cluster env $id)\" && spark-submit count.py\n"
        "  htcgrid cluster stop $id");
    const auto starting =
        grammar.add(cluster, "start", "Start a cluster, and print its id once it is ready", start_cluster);
    add_cluster_options(starting.app, starting.options);
    const auto showing = grammar.add(
        cluster, "env", "Print shell commands that point client programs, such as spark-submit, at a cluster",
        show_cluster_env);
    add_argument(showing.app, "ID", showing.options.cluster, "The cluster's id");
    grammar.add(cluster, "list", "List your clusters", list_clusters);
    const auto stopping =
        grammar.add(cluster, "stop", "Stop a cluster, and wait until its batch job has ended", stop_cluster);
    add_argument(stopping.app, "ID", stopping.options.name, "The cluster's id");
    const auto printing = grammar.add(
        cluster, "recipe",
        "Print a built-in recipe (the file that says how to start a cluster), to copy and edit", show_recipe);
    add_argument(printing.app, "RECIPE", printing.options.name,
                 "The name of the recipe: spark or gridengine");
}

}  // namespace

void add_site_commands(Grammar& grammar) {
    for (const auto add :
         {add_sites, add_discover, add_copy, add_partitions, add_usage, add_ticket, add_clusters})
        add(grammar);
}

}  // namespace htcgrid::cli
