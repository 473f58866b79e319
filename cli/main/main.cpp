// The command line's grammar and help. What the commands do is in the folder above.
#include <algorithm>
#include <span>

#include "cli/main/completion.hpp"
#include "cli/main/submit_grammar.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

constexpr const char* overall_examples = R"(Examples:
  htcgrid run --array 1-10 -- echo task {}        run ten tasks and print their output
  ls *.log | htcgrid submit --each-line - -- gzip {}
  htcgrid wait last && htcgrid cat last
  htcgrid why last                                why is it waiting, or why did it fail?

Exit status: 0 success; 1 a task failed or was cancelled; 2 bad usage or input; 3 no gateway, or timed out.
'htcgrid COMMAND --help' has more.)";

class HelpFormatter final : public CLI::Formatter {
public:
    std::string make_usage(const CLI::App* app, std::string name) const override {
        if (app->get_prefix_command()) return fmt::format("Usage: {} [OPTIONS] -- PROGRAM ARG...\n", name);
        return Formatter::make_usage(app, std::move(name));
    }

    std::string make_option_usage(const CLI::Option* option) const override {
        return option->get_name(true) + (option->get_expected_max() > 1 ? "..." : "");
    }

    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_type_size() == 0 || option->get_expected() == 0 ? ""
                                                                           : " " + option->get_type_name();
    }
};

class CommandLine {
public:
    /// Adding all options takes a tenth of a brief run, so commands are added only until `wanted` is there.
    explicit CommandLine(std::string_view wanted) {
        app_.formatter(std::make_shared<HelpFormatter>());
        app_.footer(overall_examples);
        app_.require_subcommand(0, 1);
        using Self = CommandLine;
        for (const auto add_group :
             {&Self::add_run_and_submit, &Self::add_workflows, &Self::add_clusters, &Self::add_queries,
              &Self::add_web, &Self::add_job_actions, &Self::add_services, &Self::add_sites, &Self::add_pools,
              &Self::add_discover_and_copy, &Self::add_partitions, &Self::add_tokens}) {
            (this->*add_group)();
            if (std::ranges::count(app_.get_subcommands({}), wanted, &CLI::App::get_name) > 0) break;
        }
    }

    int execute(std::span<const char* const> words) {
        if (words.size() > 2 && words[1] == completion_flag) return print_completions(app_, words.subspan(2));
        // CLI11 reads meaning into arguments such as [a,b], so it never sees the task's.
        const auto dashes = std::ranges::find(words, std::string_view{"--"});
        if (!parse_arguments(app_, static_cast<int>(dashes - words.begin()), words.data()))
            return exit_success;
        if (app_.get_subcommands().empty()) refuse("name a command. See 'htcgrid --help'");
        const CLI::App* const chosen = app_.get_subcommands().front();
        for (const CLI::Option* const option : chosen->parse_order())
            submit_options_.given.insert(option->get_name());
        std::vector<std::string>& command = submit_options_.job.command = chosen->remaining();
        if (!command.empty() && command.front().starts_with('-')) {
            refuse("there is no option {}. See 'htcgrid {} --help'", quote(command.front()),
                   chosen->get_name());
        }
        if (dashes != words.end())
            command.insert(command.end(), command.empty() ? dashes + 1 : dashes, words.end());
        if (!command.empty() && !chosen->get_prefix_command())
            refuse("only submit, run and farm take a program after --");
        return actions_.at(chosen)();
    }

private:
    CLI::App& add(Text name, Text help, Text example, const std::function<int(const Options&)>& action) {
        CLI::App& command = *app_.add_subcommand(name, help)->footer("Example:\n  " + example);
        actions_[&command] = [this, action] { return action(options_); };
        return command;
    }

    CLI::App& add_json_command(Text name, Text help, Text example,
                               const std::function<int(const Options&)>& action) {
        CLI::App& command = add(name, help, example, action);
        command.add_flag("--json", options_.json, "Print JSON");
        return command;
    }

    CLI::App& with_targets(CLI::App& command, int most) {
        command.add_option("JOB", options_.targets, "A job such as 7 or last, or a task such as 7.3")
            ->type_name("")
            ->required()
            ->expected(1, most)
            ->allow_extra_args(most > 1);
        return command;
    }

    CLI::App& with_argument(CLI::App& command, Text name, Text help) {
        command.add_option(name, options_.targets, help)
            ->type_name("")
            ->required()
            ->expected(1)
            ->allow_extra_args(false);
        return command;
    }

    CLI::App& add_verb(CLI::App& command, Text name, Text help, int (*action)(const Options&)) {
        return *command.add_subcommand(name, help)->callback([this, &command, action] {
            actions_[&command] = [this, action] { return action(options_); };
        });
    }

    void add_submit_command(Text name, Text help, int (*action)(const SubmitOptions&)) {
        CLI::App& command = *app_.add_subcommand(name, help);
        add_submit_options(command, submit_options_);
        actions_[&command] = [this, action] { return action(submit_options_); };
    }

    void add_run_and_submit() {
        add_submit_command("submit", "Submit a job, and print its id", submit);
        add_submit_command("run", "Submit a job, wait, and print its output in task order; Ctrl-C cancels",
                           run);
    }

    void add_workflows() {
        CLI::App& dag_command = *app_.add_subcommand("dag", "Submit a DAGMan workflow, and print its id");
        add_dag_options(dag_command, dag_, submit_options_);
        actions_[&dag_command] = [this] { return dag(dag_, submit_options_); };
        CLI::App& couple_command = *app_.add_subcommand(
            "couple", "Start coupled programs together, at one site or several, and print the job's id");
        add_couple_options(couple_command, couple_, submit_options_);
        actions_[&couple_command] = [this] { return couple(couple_, submit_options_); };
        CLI::App& campaign_command = *app_.add_subcommand(
            "campaign", "Keep coupled programs going across allocations and sites, and print the job's id");
        add_campaign_options(campaign_command, campaign_);
        actions_[&campaign_command] = [this] { return campaign(campaign_); };
        CLI::App& farm_command = *app_.add_subcommand(
            "farm", "Run a program on each piece of a large input, and merge its output");
        add_farm_options(farm_command, farm_, submit_options_);
        actions_[&farm_command] = [this] { return farm(farm_, submit_options_); };
    }

    void add_clusters() {
        CLI::App& cluster =
            add("cluster", "Start, use or stop a Spark or Grid Engine of your own, in one allocation",
                "id=$(htcgrid cluster start spark --site north --nodes 4 --time 2h)\n"
                "  eval \"$(htcgrid cluster env $id)\" && spark-submit count.py\n"
                "  htcgrid cluster stop $id",
                {});
        cluster.require_subcommand(1);
        CLI::App& starting = with_argument(
            add_verb(cluster, "start", "Bring one up, and print its id once it is ready", start_cluster),
            "RECIPE", "spark, gridengine, or a file");
        add_cluster_options(starting, options_);
        CLI::App& showing =
            with_argument(add_verb(cluster, "env", "Print shell exports for its clients", show_cluster_env),
                          "ID", "The cluster");
        for (CLI::App* const verb :
             {&starting, &showing, &add_verb(cluster, "list", "List your clusters", list_clusters)})
            verb->add_flag("--json", options_.json, "Print JSON");
        with_argument(
            add_verb(cluster, "stop", "Take it down, and wait until its allocation is gone", stop_cluster),
            "ID", "The cluster");
        with_argument(add_verb(cluster, "recipe", "Print a recipe, to make your own from", show_recipe),
                      "RECIPE", "spark or gridengine");
    }

    void add_queries() {
        CLI::App& status_command =
            with_targets(add_json_command("status", "Show a job, or a task and its attempts",
                                          "htcgrid status last --state failed", status),
                         1);
        status_command.add_flag("--tasks", options_.tasks, "List its tasks");
        add_parsed_option(status_command, "--state", "STATE", "List its tasks in this state",
                          [this](Text text) { options_.state = parse_name<TaskState>(lower_case(text)); });

        CLI::App& list_command =
            add_json_command("list", "List your jobs", "htcgrid list --unfinished", list);
        list_command.add_flag("--unfinished", options_.unfinished, "Only those that have not ended");
        add_number_option(list_command, "--limit", options_.limit, 1, highest_index, "Only the newest N");

        CLI::App& top_command = add_json_command(
            "top", "Watch slots, jobs and partitions, until q is pressed", "htcgrid top --every 10s", top);
        add_parsed_option(top_command, "--every", "TIME", "Look this often (2s)", [this](Text text) {
            options_.every = parse_duration(text);
            if (*options_.every < std::chrono::milliseconds{100} || *options_.every > std::chrono::hours{1})
                refuse("it must be from 100ms to 1h");
        });

        CLI::App& wait_command =
            with_targets(add_json_command("wait", "Wait for jobs to end, and fetch their output files",
                                          "htcgrid wait 7 8 --any --timeout 1h", wait),
                         largest_count);
        wait_command.get_option("JOB")->description("A job such as 7 or last");
        wait_command.add_flag("--any", options_.any, "Return when one has ended, and print its id");
        add_parsed_option(wait_command, "--until", "running|ended",
                          "With running, a job need only have started", [this](Text text) {
                              constexpr std::array states{"running", "ended"};
                              if (std::ranges::count(states, lower_case(text)) == 0)
                                  refuse_word(text, states);
                              options_.until_running = lower_case(text) == "running";
                          });
        add_parsed_option(wait_command, "--timeout", "TIME", "Give up after this long, with exit status 3",
                          [this](Text text) { options_.timeout = parse_duration(text); });

        CLI::App& cat_command = with_targets(
            add_json_command("cat", "Print captured output, in task order", "htcgrid cat 7.3 --stderr", cat),
            1);
        cat_command.add_flag("--stderr", options_.show_stderr,
                             "Their standard error, not their standard output");
        cat_command.add_flag("--follow", options_.follow, "Keep printing until the end")->excludes("--json");

        CLI::App& fetch_command = with_targets(
            add_json_command("fetch", "Write a job's --output files", "htcgrid fetch 7 --to results", fetch),
            1);
        add_text_option(fetch_command, "--to", "DIR", "Where to (the directory that it was submitted from)",
                        options_.directory);

        with_targets(add_json_command("why", "Say why it is waiting or why it failed, and what to do",
                                      "htcgrid why 7.3", why),
                     1);
    }

    void add_web() {
        CLI::App& command = with_targets(
            add_json_command("web", "Print a link that logs you in to the status page, and open it",
                             "htcgrid web last", web),
            1);
        command.get_option("JOB")->required(false)->description("Open it at this job or task");
        command.add_flag("--no-browser", options_.no_browser, "Only print the link");
        command.add_flag("--logout", options_.log_out, "Instead, log all your browsers out")
            ->excludes("JOB", "--json");
    }

    void add_job_actions() {
        const std::initializer_list<std::pair<const char*, const char*>> actions{
            {"cancel", "Cancel jobs or tasks, ending their processes"},
            {"hold", "Keep tasks from starting; running ones go on"},
            {"release", "Let held tasks start"},
            {"retry", "Run failed tasks again, and then what their failure cancelled"},
            {"purge", "Delete ended jobs, or a task's stored output"}};
        for (const auto& [name, help] : actions) {
            with_targets(
                add_json_command(name, help, fmt::format("htcgrid {} 7 8.3", name),
                                 [action = name](const Options& options) { return act(action, options); }),
                largest_count);
        }
        with_targets(add_json_command("close", "Let open jobs end once their tasks have", "htcgrid close 7",
                                      close_jobs),
                     largest_count);
        app_.get_subcommand("purge")->add_flag("--force", options_.force,
                                               "Even output files that were never fetched");
    }

    void add_services() {
        CLI::App& info_command = add_json_command("info", "Show slots, queues, partitions and utilisation",
                                                  "htcgrid info --json", show_info);
        add_parsed_option(info_command, "--format", "FORMAT", "text, json, glue1, glue2, mds or prometheus",
                          [this](Text text) {
                              constexpr std::array formats{"text",  "json", "glue1",
                                                           "glue2", "mds",  "prometheus"};
                              if (std::ranges::count(formats, lower_case(text)) == 0)
                                  refuse_word(text, formats);
                              options_.json = lower_case(text) == "json";
                              options_.format = find_name<info::Format>(lower_case(text));
                          })
            ->excludes("--json");
        CLI::App& up_command =
            add("up", "Start personal mode in $HTCGRID_HOME (~/.htcgrid), or whatever of it has died",
                "htcgrid up --slots 8", up);
        add_number_option(up_command, "--slots", options_.slots, 0, limits::slots,
                          "Cores to use on this machine (all; remembered for later starts)");
        add_parsed_option(up_command, "--resource", "NAME=AMOUNT",
                          "A named resource of this machine (repeatable; remembered; 0 removes it)",
                          [this](Text text) { options_.resources.push_back(text); })
            ->take_all();
        up_command.add_flag("--take-over", options_.force,
                            "Move the gateway here from a host that is gone, if that shows no sign of life");
        up_command.add_flag("--grid", options_.grid,
                            "Open HTTPS and WS-GRAM on loopback, until the next down");
        add_text_option(
            up_command, "--grid-security", "DIR",
            "With its hostcert.pem, hostkey.pem, certificates/ and grid-mapfile (a CA of our own)",
            options_.grid_security);
        add_number_option(up_command, "--https-port", options_.https_port, 1, 65535,
                          "HTTPS on this port (the last one, 8443, or any that is free)");
        add_number_option(up_command, "--gram-port", options_.gram_port, 1, 65535,
                          "GRAM5 on this port (the last one, 2119, or any that is free)");
        add("down", "Stop personal mode; running tasks start afresh at the next up", "htcgrid down", down);
        add_json_command("env", "Print shell exports for the running gateway",
                         R"sh(eval "$(htcgrid env)"; psql "$HTCGRID_DATABASE")sh", env)
            .add_flag("--slurm", options_.slurm,
                      "Instead, put htcgrid's own sbatch, squeue, srun and the like first on the PATH");
        add_text_option(add_json_command("doctor", "Check the installation, and say how to mend each fault",
                                         "htcgrid doctor --config /etc/htcgrid/htcgrid.toml", run_doctor),
                        "--config", "FILE",
                        "Check the services of site mode that have these settings, as root", options_.config);
    }

    void add_sites() {
        CLI::App& site =
            add("site", "Add, list, test or remove the batch schedulers that partitions come from",
                "htcgrid site add cluster --scheduler slurm --queue short --nodes 4 --time 2h\n"
                "  htcgrid site add far --scheduler slurm --ssh me@login.example.org\n"
                "  htcgrid site program far 'blastp@2.14=/opt/blast/bin/blastp; module load blast'\n"
                "  htcgrid site test cluster",
                {});
        site.require_subcommand(1);
        CLI::App& adding =
            with_argument(add_verb(site, "add", "Add a site, or replace all its settings", add_site), "NAME",
                          "What you will call it");
        for (const SiteSetting& setting : site_settings()) {
            const std::string name = "--" + replace_all(setting.key, "_", "-");
            const auto read = [this, &setting](Text text) { setting.read(options_.site, text); };
            if (setting.value_name == nullptr) {
                adding.add_flag_callback(name, [read] { read("true"); }, setting.help);
            } else if (auto* const option =
                           add_parsed_option(adding, name, setting.value_name, setting.help, read);
                       setting.is_list) {
                option->take_all();
            }
        }
        CLI::App& registering =
            with_argument(add_verb(site, "program", "Put a program into a site's catalogue, or take it out",
                                   register_program),
                          "SITE", "The site");
        registering
            .add_option("PROGRAM", options_.program,
                        "NAME[@VERSION]=PATH[;SETUP], where SETUP is for a login shell")
            ->type_name("")
            ->required();
        registering.add_flag("--remove", options_.removes, "Take NAME[@VERSION] out");
        CLI::App& testing = with_argument(
            add_verb(site, "test", "Run one small partition there, and explain what fails", test_site),
            "NAME", "The site");
        add_text_option(testing, "--project", "NAME", "The project to run under", options_.project);
        add_parsed_option(testing, "--timeout", "TIME", "Give up after this long, with exit status 3",
                          [this](Text text) { options_.timeout = parse_duration(text); });
        for (CLI::App* const verb :
             {&adding, &testing, &add_verb(site, "list", "List the sites", list_sites)})
            verb->add_flag("--json", options_.json, "Print JSON");
        with_argument(add_verb(site, "remove", "Remove a site; its running tasks finish", remove_site),
                      "NAME", "The site");
    }

    void add_pools() {
        CLI::App& resource =
            add("resource", "Set, list or remove pools that all tasks share, such as licences",
                "htcgrid resource set solver 20\n"
                "  htcgrid submit --array 1-500 --resource solver=1 -- ./solve {}",
                {});
        resource.require_subcommand(1);
        with_argument(add_verb(resource, "set", "Make a pool, or change its amount", set_pool), "NAME",
                      "What tasks will call it")
            .add_option("AMOUNT", options_.amount, "How much all running tasks together may have")
            ->type_name("")
            ->required();
        add_verb(resource, "list", "List the pools, and how much of each is in use", list_pools)
            .add_flag("--json", options_.json, "Print JSON");
        with_argument(add_verb(resource, "remove", "Remove a pool", remove_pool), "NAME", "The pool");
    }

    void add_discover_and_copy() {
        add_discovery_options(
            add_json_command("discover", "Show which sites fit some needs, and why the others do not",
                             "htcgrid discover --program blastp@2.12+ --cpus 16 --memory 64G", discover),
            options_);
        add("cp", "Copy files and directories to, from or between sites",
            "htcgrid cp src Makefile far:model/ && htcgrid cp far:model/result.nc .", copy)
            .add_option("PATH", options_.targets,
                        "The sources, and then the target. SITE:PATH starts at the home there")
            ->type_name("")
            ->required();
    }

    void add_partitions() {
        CLI::App& partitions = add_json_command("partitions", "List the allocations that run your tasks",
                                                "htcgrid partitions --all", list_partitions);
        partitions.add_flag("--all", options_.all, "Also the last 100 that have ended, and why");
        add_number_option(partitions, "--limit", options_.limit, 1, limits::page_rows,
                          "Likewise, the last N");

        CLI::App& usage = add_json_command("usage", "Show core-hours used and left idle, by user and project",
                                           "htcgrid usage --since 30d --format csv", show_usage);
        add_parsed_option(usage, "--format", "FORMAT", "text, json or csv", [this](Text text) {
            constexpr std::array formats{"text", "json", "csv"};
            if (std::ranges::count(formats, lower_case(text)) == 0) refuse_word(text, formats);
            options_.json = lower_case(text) == "json";
            options_.csv = lower_case(text) == "csv";
        })->excludes("--json");
        usage.add_flag("--csv", options_.csv, "Print CSV")->excludes("--json", "--format");
        add_parsed_option(usage, "--since", "TIME",
                          "Only partitions that were there within so long, such as 30d",
                          [this](Text text) { options_.since = parse_duration(text); });
        add_text_option(usage, "--site", "NAME", "Only this site", options_.site.name);

        api::TicketRequest& request = options_.ticket;
        CLI::App& ticket = with_argument(
            add("ticket", "Write a ticket for launchers that you start yourself",
                "htcgrid ticket --address login1 my.ticket && srun htcgrid-launcher my.ticket", write_ticket),
            "FILE", "Where to write it");
        ticket.get_option("FILE")->required(false);
        add_number_option(ticket, "--revoke", options_.revoke, 1, highest_index,
                          "Instead, end this partition, and its launchers");
        add_text_option(ticket, "--address", "HOST", "What their nodes call this machine (they are on it)",
                        request.address);
        add_text_option(ticket, "--project", "NAME", "Take only this project's tasks", request.project);
        add_parsed_option(ticket, "--mode", "vn|co", "Take only tasks of this node mode",
                          [&](Text text) { request.mode = parse_name<NodeMode>(lower_case(text)); });
        add_parsed_option(ticket, "--time", "TIME", "It expires, and they leave, this long from now (1d)",
                          [&](Text text) { request.time = parse_duration(text); });
    }

    void add_tokens() {
        CLI::App& token = add("token", "Make, list or revoke bearer tokens for the HTTPS listener",
                              "export HTCGRID_TOKEN=$(htcgrid token create --name laptop --time 90d)", {});
        token.require_subcommand(1);
        CLI::App& create = add_verb(token, "create", "Print a new token", create_token);
        add_text_option(create, "--name", "NAME", "What it is for", options_.token.name);
        add_parsed_option(create, "--time", "TIME", "It expires after this long (never)",
                          [this](Text text) { options_.token.lifetime = parse_duration(text); });
        for (CLI::App* const verb : {&create, &add_verb(token, "list", "List your tokens", list_tokens)})
            verb->add_flag("--json", options_.json, "Print JSON");
        with_argument(add_verb(token, "revoke", "Revoke a token", revoke_token), "TOKEN",
                      "Its number or its name");
    }

    CLI::App app_{"htcgrid runs many small tasks, quickly, and loses none.", "htcgrid"};
    Options options_;
    SubmitOptions submit_options_;
    DagCommand dag_;
    CoupleCommand couple_;
    CampaignCommand campaign_;
    FarmCommand farm_;
    std::map<const CLI::App*, std::function<int()>> actions_;
};

}  // namespace
}  // namespace htcgrid::cli

int main(int argc, char** argv) {
    return htcgrid::run_program("htcgrid", [&] {
        return htcgrid::cli::CommandLine{argc > 1 ? argv[1] : ""}.execute(
            {argv, static_cast<std::size_t>(argc)});
    });
}
