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
    add_argument(app, "NAME", site.name, "What you will call it");
    // Options are read in the order in which they are added, so the others override the preset.
    add_parsed_option(app, "--preset", "NAME|FILE",
                      "Start from the settings for a centre; see 'htcgrid site presets'",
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
        "site", "Add, list, test or remove the batch schedulers that partitions come from",
        "htcgrid site add cluster --scheduler slurm --queue short --nodes 4 --time 2h\n"
        "  htcgrid site add far --scheduler slurm --ssh me@login.example.org\n"
        "  htcgrid site program far 'blastp@2.14=/opt/blast/bin/blastp; module load blast'\n"
        "  htcgrid site test cluster");
    const auto adding = grammar.add(site, "add", "Add a site, or replace all its settings", add_site);
    add_site_settings(adding.app, adding.options);

    const auto showing =
        grammar.add(site, "show", "Print the command and the scripts that its scheduler gets", show_site);
    add_argument(showing.app, "NAME", showing.options.name, "The site");

    const auto presets =
        grammar.add(site, "presets", "List the presets for computing centres, or print one", show_presets);
    presets.app.add_option("NAME", presets.options.name, "The preset to print")->type_name("");

    const auto registering = grammar.add(
        site, "program", "Put a program into a site's catalogue, or take it out", register_program);
    add_argument(registering.app, "SITE", registering.options.site, "The site");
    add_argument(registering.app, "PROGRAM", registering.options.program,
                 "NAME[@VERSION]=PATH[;SETUP], where SETUP is for a login shell");
    registering.app.add_flag("--remove", registering.options.removes, "Take NAME[@VERSION] out");

    const auto testing =
        grammar.add(site, "test", "Run one small partition there, and explain what fails", test_site);
    add_argument(testing.app, "NAME", testing.options.request.site, "The site");
    add_text_option(testing.app, "--project", "NAME", "The project to run under",
                    testing.options.request.project);
    add_time_option(testing.app, "--timeout", "Give up after this long, with exit status 3",
                    testing.options.timeout);

    grammar.add(site, "list", "List the sites", list_sites);
    const auto removing = grammar.add(site, "remove", "Remove a site; its running tasks finish", remove_site);
    add_argument(removing.app, "NAME", removing.options.name, "The site");
}

void add_discover(Grammar& grammar) {
    const auto [app, options] =
        grammar.add("discover", "Show which sites fit some needs, and why the others do not",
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
                 "The sources, and then the target. SITE:PATH starts at the home there");
}

void add_partitions(Grammar& grammar) {
    const auto [app, options] = grammar.add("partitions", "List the allocations that run your tasks",
                                            "htcgrid partitions --all", list_partitions);
    app.add_flag("--all", options.all, "Also the last 100 that have ended, and why");
    add_number_option(app, "--limit", options.limit, 1, limits::page_rows, "Likewise, the last N");
}

void add_usage(Grammar& grammar) {
    const auto command = grammar.add("usage", "Show core-hours used and left idle, by user and project",
                                     "htcgrid usage --since 30d --format csv", show_usage);
    CLI::App& app = command.app;
    UsageCommand& options = command.options;
    add_parsed_option(app, "--format", "FORMAT", "text, json or csv", [&](Text text) {
        const std::string format = one_of(text, std::array{"text", "json", "csv"});
        options.json = format == "json";
        options.csv = format == "csv";
    })->excludes("--json");
    app.add_flag("--csv", options.csv, "Print CSV")->excludes("--json", "--format");
    add_time_option(app, "--since", "Only partitions that were there within so long, such as 30d",
                    options.since);
    add_text_option(app, "--site", "NAME", "Only this site", options.site);
    add_user_options(app, options.users);
}

void add_ticket(Grammar& grammar) {
    const auto [app, options] = grammar.add(
        "ticket", "Write a ticket for launchers that you start yourself",
        "htcgrid ticket --address login1 my.ticket && srun htcgrid-launcher my.ticket", write_ticket);
    api::TicketRequest& request = options.request;
    add_text_option(app, "FILE", "", "Where to write it", options.file);
    add_number_option(app, "--revoke", options.revoke, 1, highest_index,
                      "Instead, end this partition, and its launchers");
    add_text_option(app, "--address", "HOST", "What their nodes call this machine (they are on it)",
                    request.address);
    add_text_option(app, "--project", "NAME", "Take only this project's tasks", request.project);
    add_parsed_option(app, "--mode", "vn|co", "Take only tasks of this node mode",
                      [&request](Text text) { request.mode = parse_name<NodeMode>(lower_case(text)); });
    add_time_option(app, "--time", "It expires, and they leave, this long from now (1d)", request.time);
}

void add_cluster_options(CLI::App& app, StartClusterCommand& options) {
    JobDescription& job = options.needs;
    add_argument(app, "RECIPE", options.recipe, "spark, gridengine, or a file");
    add_text_option(app, "--site", "NAME", "A batch site (the only one)", job.site);
    add_number_option(app, "--nodes", job.resources.nodes, 1, limits::nodes, "Whole nodes (1)");
    add_time_limit_option(app, "It ends by itself after so long (as long as the site allows)", job);
    add_time_option(app, "--timeout", "Give up unless it is ready after so long, with exit status 3",
                    options.timeout);
    add_text_option(app, "--project", "NAME", "The project to run under", job.project);
    add_variables_option(app, options.variables);
}

void add_clusters(Grammar& grammar) {
    CLI::App& cluster = grammar.add_with_verbs(
        "cluster", "Start, use or stop a Spark or Grid Engine of your own, in one allocation",
        "id=$(htcgrid cluster start spark --site north --nodes 4 --time 2h)\n"
        "  eval \"$(htcgrid cluster env $id)\" && spark-submit count.py\n"
        "  htcgrid cluster stop $id");
    const auto starting =
        grammar.add(cluster, "start", "Bring one up, and print its id once it is ready", start_cluster);
    add_cluster_options(starting.app, starting.options);
    const auto showing = grammar.add(cluster, "env", "Print shell exports for its clients", show_cluster_env);
    add_argument(showing.app, "ID", showing.options.cluster, "The cluster");
    grammar.add(cluster, "list", "List your clusters", list_clusters);
    const auto stopping =
        grammar.add(cluster, "stop", "Take it down, and wait until its allocation is gone", stop_cluster);
    add_argument(stopping.app, "ID", stopping.options.name, "The cluster");
    const auto printing =
        grammar.add(cluster, "recipe", "Print a recipe, to make your own from", show_recipe);
    add_argument(printing.app, "RECIPE", printing.options.name, "spark or gridengine");
}

}  // namespace

void add_site_commands(Grammar& grammar) {
    for (const auto add :
         {add_sites, add_discover, add_copy, add_partitions, add_usage, add_ticket, add_clusters})
        add(grammar);
}

}  // namespace htcgrid::cli
