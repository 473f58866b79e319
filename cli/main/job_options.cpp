#include "cli/main/job_options.hpp"

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/amounts.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/resource_text.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid::cli {
namespace {

void read_resource_option(JobDescription& job, Text name, Text text) {
    if (text.find(job.replace.empty() ? "{" : job.replace) != std::string::npos) {
        job.varying_resources[name] = text;
        return;
    }
    TaskSpec asked;
    read_resource(asked, name, text);
    // An amount of 0 is kept, since it takes the resource away from tasks that are added or changed.
    std::map<std::string, double> named = std::move(asked.resources.named);
    named.merge(job.resources.named);
    job.resources = overlay(job.resources, asked.resources);
    job.resources.named = std::move(named);
    job.max_memory = asked.max_memory.value_or(job.max_memory);
    job.max_time = asked.max_time.value_or(job.max_time);
}

void add_resource_option(CLI::App& app, JobDescription& job, Text name, Text value_name, Text help) {
    add_parsed_option(app, "--" + name, value_name, help,
                      [&job, name](Text text) { read_resource_option(job, name, text); });
}

Container& container_of(JobDescription& job) {
    return job.container ? *job.container : job.container.emplace();
}

}  // namespace

CLI::Option* add_shell_option(CLI::App& app, JobDescription& job) {
    return add_text_option(app, "--shell", "COMMAND",
                           "Run this with bash, in place of a program; {} stays text", job.shell);
}

void add_time_limit_option(CLI::App& app, Text help, JobDescription& job) {
    add_resource_option(app, job, "time", "TIME", help);
}

void add_variables_option(CLI::App& app, std::vector<std::string>& variables) {
    add_text_option(app, "--env", "NAME[=VALUE]", "Set a variable (repeatable)", variables)->take_all();
}

void add_resource_options(CLI::App& app, JobDescription& job, Text heading) {
    Resources& needs = job.resources;
    app.option_defaults()->group(heading);
    add_resource_option(app, job, "cpus", "N", "Cores (1)");
    const bool is_limit = app.get_name() != "dag";
    add_resource_option(app, job, "memory", "SIZE",
                        is_limit ? "Memory, such as 4G; a task that takes more fails. 2G..16G then doubles it"
                                 : "Memory, such as 4G");
    add_resource_option(app, job, gpu_resource, "N", "GPUs, or a fraction of one such as 0.25 (0)");
    const auto read_named = [&](Text text) {
        const auto [name, amount] = split_resource(text);
        read_resource_option(job, name, amount);
    };
    add_parsed_option(app, "--resource", "NAME=AMOUNT",
                      "A resource that nodes offer, or a pool such as licences (repeatable)", read_named)
        ->take_all();
    add_time_limit_option(app,
                          is_limit
                              ? "A time limit, such as 90s, 1h30m or 01:30:00. 1h..8h doubles it as needed"
                              : "A time limit, such as 90s, 1h30m or 01:30:00",
                          job);
    add_parsed_option(app, "--mode", "vn|co", "vn shares a node (the default); co takes it whole",
                      [&](Text text) { needs.mode = parse_name<NodeMode>(lower_case(text)); });
    app.add_flag("--pin", job.pin, "Bind each task to its cores");
}

void add_container_options(CLI::App& app, JobDescription& job) {
    add_parsed_option(app, "--container", "IMAGE",
                      "Run in this container: a file, a directory, or a name such as ubuntu:24.04",
                      [&](Text text) { container_of(job).image = text; });
    add_parsed_option(app, "--container-mount", "PATH[:TARGET][:ro]", "Show this path in it too (repeatable)",
                      [&](Text text) { container_of(job).mounts.push_back(text); })
        ->take_all()
        ->needs("--container");
    add_parsed_option(
        app, "--container-runtime", "NAME", "apptainer or podman (whichever the node has)",
        [&](Text text) { container_of(job).runtime = parse_name<ContainerRuntime>(lower_case(text)); })
        ->needs("--container");
}

void add_change_options(CLI::App& app, SubmitOptions& options) {
    JobDescription& job = options.job;
    add_resource_options(app, job, "What to change; a program after -- replaces the command");
    app.remove_option(app.get_option("--pin"));
    add_shell_option(app, job);
    add_text_option(app, "--cwd", "DIR", "Run here", job.directory);
    add_variables_option(app, options.variables);
    add_container_options(app, job);
    add_text_option(app, "--site", "NAME,...", "Run only at these sites", job.site);
    add_number_option(app, "--priority", job.priority, -limits::priority, limits::priority,
                      "Higher goes first among your jobs");
    add_number_option(app, "--retries", job.retries, 0, limits::retries,
                      "Run a failed task again up to N times");
    add_number_option(app, "--max-running", job.max_running, 1, highest_index,
                      "Run only N of the job's tasks at a time");
}

void add_allocation_options(CLI::App& app, JobDescription& job) {
    add_number_option(app, "--nodes", job.resources.nodes, 1, largest_count,
                      "Whole nodes, in an allocation of its own; --cpus is then the cores of each")
        ->excludes("--mode")
        ->each([&](Text) {
            job.resources.mode = NodeMode::co;
            job.own_allocation = true;
        });
    add_number_option(app, "--ranks", job.resources.ranks, 1, largest_count,
                      "MPI ranks on each node, which divide its --cpus (one for each)");
    add_parsed_option(app, "--warn", "SIGNAL@TIME", "A signal so long before its time is up, such as USR1@5m",
                      [&](Text text) { job.warning = parse_warning(text); });
}

void add_placement_options(CLI::App& app, JobDescription& job) {
    app.option_defaults()->group("When and where");
    add_parsed_option(app, "--name", "NAME", "A name to show",
                      [&](Text text) { job.name = is_utf8(text) ? text : printable(text); });
    add_text_option(app, "--project", "NAME", "The project to run under", job.project);
    add_text_option(app, "--site", "NAME,...", "Run only at these sites", job.site);
    add_text_option(app, "--qos", "NAME", "The scheduler's quality of service (the site's)", job.qos);
    add_text_option(app, "--constraint", "TEXT",
                    "What its nodes must have, in the scheduler's words (the site's)", job.constraint);
    add_text_option(app, "--reservation", "NAME", "The scheduler's reservation to run in (the site's)",
                    job.reservation);
    app.add_flag("--race", job.race,
                 "Queue at all its sites at once, and not only where it should end soonest");
    add_number_option(app, "--priority", job.priority, -limits::priority, limits::priority,
                      "Higher goes first among your jobs (0)");
}

void add_parent_options(CLI::App& app, SubmitOptions& options) {
    add_text_option(app, "--after", "JOB[.INDEX],...", "Start once these are done (repeatable)",
                    options.after)
        ->take_all();
    add_text_option(app, "--after-any", "JOB[.INDEX],...", "Start once these have ended, well or not",
                    options.after_any)
        ->take_all();
    app.add_flag("--hold", options.job.hold, "Start only after 'htcgrid release'");
    add_text_option(app, "--key", "KEY", "Submissions with the same key are one job; other work is refused",
                    options.job.key);
}

void add_scheduling_options(CLI::App& app, SubmitOptions& options) {
    JobDescription& job = options.job;
    add_placement_options(app, job);
    add_parent_options(app, options);
    add_number_option(app, "--retries", job.retries, 0, limits::retries,
                      "Run a failed task again up to N times (0)");
    add_number_option(app, "--max-failures", job.max_failures, 1, limits::tasks_per_job,
                      "Cancel the rest once N tasks have failed");
    add_number_option(app, "--max-running", job.max_running, 1, highest_index, "Run only N tasks at a time");
    add_text_option(app, "--mail", "ADDRESS", "Send a mail when the job has ended", job.mail);
}

void add_environment_options(CLI::App& app, SubmitOptions& options) {
    app.option_defaults()->group("Directory, environment and files");
    add_text_option(app, "--cwd", "DIR", "Run here (the current directory)", options.job.directory);
    add_variables_option(app, options.variables);
    app.add_flag("--clean-env", options.clean_environment,
                 "Pass on none of your variables but those of --env");
}

}  // namespace htcgrid::cli
