// The commands cluster start, env, list, stop and recipe. A cluster is a job whose task is keeper.sh. It is
// recognised by its key.
#include <algorithm>
#include <csignal>
#include <thread>

#include "cli/commands/front_end.hpp"
#include "cli/commands/site_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/display/watch.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "cli/gateway/targets.hpp"
#include "cli/submission/submission.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/cluster/recipe.hpp"
#include "workflow/reports.hpp"

namespace htcgrid::cli {
namespace {

using namespace std::chrono_literals;

/// A cluster's key is this prefix, a random token, a colon and the site's name.
constexpr std::string_view cluster_key_prefix = "private-cluster:";

api::ClusterInfo cluster_of(api::Gateway& gateway, const JobStatus& job) {
    api::ClusterInfo cluster{job.id, job.name, std::string{split(job.key, ':').back()}, job.resources.nodes};
    if (job.state != TaskState::running) return cluster;
    cluster.time_left = job.resources.time - time_between(job.started, std::nullopt);
    const std::string output = workflow::output_so_far(gateway, job.id).out;
    cluster.is_ready = job.stopping == 0 && output.ends_with("\nready\n");
    for (const std::string_view line : split(cluster.is_ready ? std::string_view{output} : "", '\n')) {
        if (const auto words = split(line, ' '); words.size() == 3 && words[0] == "variable")
            cluster.environment[std::string{words[1]}] = from_base64(words[2]).value_or("");
    }
    return cluster;
}

JobStatus cluster_job(api::Gateway& gateway, const std::string& target) {
    JobStatus job = gateway.status(resolve_target(gateway, target).job);
    if (!job.key.starts_with(cluster_key_prefix))
        refuse("job {} is not a cluster: 'htcgrid cluster list' shows your clusters", number(job.id));
    return job;
}

SiteInfo site_for_cluster(api::Gateway& gateway, const std::string& name) {
    if (const Home* const home = gateway.transport().home()) ensure_up(*home);
    std::vector<SiteInfo> sites = gateway.sites();
    std::erase_if(sites, [&](const SiteInfo& site) {
        return !site.definition || (!name.empty() && site.name != name);
    });
    if (sites.size() > 1) refuse("there are several batch sites", Remedy{"name one with --site"});
    if (sites.empty())
        refuse("there is no batch site{}: 'htcgrid site list' shows the sites",
               name.empty() ? "" : " " + quote(name));
    return std::move(sites.front());
}

/// Looks for the recipe's programs on the front end. As on the nodes, the job's PATH comes after what the
/// site's set-up adds.
void check_programs(const Shell& shell, const workflow::Recipe& recipe, const SiteDefinition& site,
                    const JobDescription& job) {
    std::string script = site_prologue(site);
    if (const auto path = job.environment.find("PATH"); path != job.environment.end())
        script += fmt::format("PATH=$PATH:{}\n", shell_quote(path->second));
    script += workflow::program_check_script(recipe) + "echo; echo looked";
    const std::string output = shell.output_of("exec /bin/bash -lc " + shell_quote(script));
    for (const std::string_view line : split(output, '\n')) {
        if (constexpr std::string_view prefix = "missing "; line.starts_with(prefix))
            refuse("recipe {} needs the program {}, which site {} lacks", quote(recipe.name),
                   quote(line.substr(prefix.size())), quote(site.name),
                   Remedy{"install it, or put it on the PATH with --env or the site's --setup"});
    }
    if (output.find("\nlooked\n") == std::string::npos)
        refuse("the set-up fails on the front end of site {}", quote(site.name));
}

void await_release(api::Gateway& gateway, JobId job) {
    watch_jobs(gateway, {job}, {});
    const auto is_gone = [&] {
        return std::ranges::count(gateway.partitions(0), job, &PartitionInfo::job) == 0;
    };
    for (const auto deadline = Clock::now() + 2min; !is_gone(); std::this_thread::sleep_for(200ms)) {
        if (Clock::now() > deadline)
            fail(ErrorKind::unavailable,
                 "the scheduler has not ended the cluster's batch job yet, and htcgrid will ask it again",
                 Remedy{"see 'htcgrid partitions'"});
    }
}

int await_ready(api::Gateway& gateway, JobId id, const StartClusterCommand& command) {
    const SignalWaiter signals{SIGINT, SIGTERM, SIGHUP};
    const auto began = Clock::now();
    bool has_explained = false;
    for (;;) {
        const JobStatus job = gateway.status(id);
        if (const api::ClusterInfo cluster = cluster_of(gateway, job); cluster.is_ready) {
            print_line(command.json ? api::to_json(cluster) : std::to_string(number(id)));
            return exit_success;
        }
        if (has_ended(job.state)) {
            const std::string log = workflow::output_so_far(gateway, id).err;
            for (const std::string_view line : split(trim(log), '\n'))
                note(printable(replace_all(line, "\t", "    ")));
            note(fmt::format("htcgrid: the cluster did not come up{}",
                             log.empty() ? ". " + gateway.why({id}) : ", and is taken down"));
            await_release(gateway, id);
            return exit_task_failed;
        }
        if (job.state != TaskState::running && Clock::now() - began > 10s &&
            !std::exchange(has_explained, true))
            note(gateway.why({id}));
        const bool is_late = command.timeout && Clock::now() - began > *command.timeout;
        if (!is_late && !signals.wait(200ms)) continue;
        workflow::cancel_unless_purged(gateway, id);
        note("htcgrid: the cluster was not ready yet, and is cancelled");
        return is_late ? exit_no_gateway : exit_task_failed;
    }
}

}  // namespace

int start_cluster(const StartClusterCommand& command) {
    const workflow::Recipe recipe = workflow::read_recipe(command.recipe);
    api::Gateway gateway = api::Gateway::from_environment();
    const SiteInfo site = site_for_cluster(gateway, command.needs.site);
    const SiteDefinition definition = site.definition.value_or(SiteDefinition{});
    Submission submission{.job = command.needs};
    JobDescription& job = submission.job;
    job.command = {"cluster", recipe.name};
    job.name = recipe.name;
    job.site = site.name;
    job.key = fmt::format("{}{}:{}", cluster_key_prefix, random_token(), site.name);
    job.resources.mode = NodeMode::co;
    if (job.resources.time == Duration{})
        job.resources.time = site.longest_task().value_or(1h) - overhead_of(site.time_limit.value_or(1h));
    workflow::check_allocation_job(job, {&site, 1});
    add_process_context(submission, {.variables = command.variables}, !site.is_remote());
    const Shell shell = shell_at(gateway, definition);
    check_programs(shell, recipe, definition, job);
    job.environment["HTCGRID_FRONT_END"] =
        definition.front.empty() ? std::string{trim(shell.output_of("uname -n"))} : definition.front;
    validate(job);
    return await_ready(
        gateway, workflow::submit_allocation_job(gateway, workflow::cluster_allocation_job(recipe, job)).id,
        command);
}

int show_cluster_env(const ClusterEnvCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    const JobStatus job = cluster_job(gateway, command.cluster);
    const api::ClusterInfo cluster = cluster_of(gateway, job);
    if (!cluster.is_ready)
        refuse("cluster {} {}", number(job.id), has_ended(job.state) ? "has ended" : "is not ready");
    std::string lines;
    for (const auto& [name, value] : cluster.environment)
        lines += fmt::format("export {}\n", shell_quote(fmt::format("{}={}", name, value)));
    print(command.json ? api::to_json(cluster) + "\n" : lines);
    return exit_success;
}

int list_clusters(const JsonOption& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    api::ClusterList all;
    for (const JobStatus& job : workflow::live_jobs_with_key_prefix(gateway, cluster_key_prefix))
        all.clusters.insert(all.clusters.begin(), cluster_of(gateway, job));
    std::vector<TableRow> rows{{"CLUSTER", "RECIPE", "SITE", "NODES", "STATE", "TIME LEFT"}};
    for (const api::ClusterInfo& it : all.clusters) {
        const char* const pending_state = it.time_left ? "starting" : "queued";
        rows.push_back({std::to_string(number(it.id)), it.recipe, it.site, std::to_string(it.nodes),
                        it.is_ready ? "ready" : pending_state,
                        it.time_left ? format_duration(*it.time_left) : "-"});
    }
    print(command.json ? api::to_json(all) + "\n" : format_table(rows));
    return exit_success;
}

/// First asks the cluster to stop by itself, because a scheduler's cancel would not let its nodes clean up.
int stop_cluster(const NameArgument& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    const JobStatus job = cluster_job(gateway, command.name);
    api::ClusterInfo cluster = cluster_of(gateway, job);
    try {
        const std::string request = shell_quote(cluster.environment["HTCGRID_CLUSTER"] + "/.htcgrid/stop");
        if (cluster.is_ready &&
            shell_at(gateway, batch_site_named(gateway, cluster.site)).run("touch 2>/dev/null " + request) ==
                0)
            watch_jobs(gateway, {job.id}, {.deadline = Clock::now() + 15s});
    } catch (const Error& error) {
        note(fmt::format("htcgrid: {}, so it is cancelled", error.what()));
    }
    if (!has_ended(gateway.status(job.id).state)) workflow::cancel_unless_purged(gateway, job.id);
    await_release(gateway, job.id);
    return exit_success;
}

int show_recipe(const NameArgument& command) {
    print(workflow::recipe_text(command.name));
    return exit_success;
}

}  // namespace htcgrid::cli
