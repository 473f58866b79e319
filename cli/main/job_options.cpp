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
                           "Run this command line with bash, instead of a program after --. Values that "
                           "replace {} are never run as shell code",
                           job.shell);
}

void add_time_limit_option(CLI::App& app, Text help, JobDescription& job) {
    add_resource_option(app, job, "time", "TIME", help);
}

void add_variables_option(CLI::App& app, std::vector<std::string>& variables) {
    add_text_option(app, "--env", "NAME[=VALUE]",
                    "Set an environment variable. NAME alone passes on its current value (repeatable)",
                    variables)
        ->take_all();
}

void add_resource_options(CLI::App& app, JobDescription& job, Text heading) {
    Resources& needs = job.resources;
    app.option_defaults()->group(heading);
    add_resource_option(app, job, "cpus", "N", "The number of cores (default: 1)");
    const bool is_limit = app.get_name() != "dag";
    add_resource_option(
        app, job, "memory", "SIZE",
        is_limit ? "A memory limit, such as 4G. A task that uses more fails. With a range such as 2G..16G, "
                   "it starts with 2G and runs again with twice as much each time it runs out"
                 : "The amount of memory, such as 4G");
    add_resource_option(app, job, gpu_resource, "N",
                        "The number of GPUs, or a fraction of one GPU such as 0.25 (default: 0)");
    const auto read_named = [&](Text text) {
        const auto [name, amount] = split_resource(text);
        read_resource_option(job, name, amount);
    };
    add_parsed_option(
        app, "--resource", "NAME=AMOUNT",
        "An amount of a named resource that nodes offer, or of a shared pool such as licences (repeatable)",
        read_named)
        ->take_all();
    add_time_limit_option(
        app,
        is_limit ? "A time limit, such as 90s, 1h30m or 01:30:00. With a range such as 1h..8h, a task starts "
                   "with 1h and runs again with twice as much each time it runs out"
                 : "A time limit, such as 90s, 1h30m or 01:30:00",
        job);
    add_parsed_option(
        app, "--mode", "vn|co",
        "With vn, tasks share a node. With co, each task has a whole node to itself (default: vn)",
        [&](Text text) { needs.mode = parse_name<NodeMode>(lower_case(text)); });
    app.add_flag("--pin", job.pin, "Bind each task to its cores");
}

void add_container_options(CLI::App& app, JobDescription& job) {
    add_parsed_option(app, "--container", "IMAGE",
                      "Run in this container image: a file, a directory, or a name such as ubuntu:24.04",
                      [&](Text text) { container_of(job).image = text; });
    add_parsed_option(app, "--container-mount", "PATH[:TARGET][:ro]",
                      "Also mount this path in the container; :ro makes it read-only (repeatable)",
                      [&](Text text) { container_of(job).mounts.push_back(text); })
        ->take_all()
        ->needs("--container");
    add_parsed_option(
        app, "--container-runtime", "NAME", "Use apptainer or podman (default: whichever the node has)",
        [&](Text text) { container_of(job).runtime = parse_name<ContainerRuntime>(lower_case(text)); })
        ->needs("--container");
}

void add_change_options(CLI::App& app, SubmitOptions& options) {
    JobDescription& job = options.job;
    add_resource_options(app, job,
                         "What to change (the rest stays as it is; a program after -- replaces the command)");
    for (const char* const name : {"--cpus", "--gpus", "--mode"}) {
        CLI::Option& option = *app.get_option(name);
        option.description(option.get_description().substr(0, option.get_description().find(" (default")));
    }
    app.remove_option(app.get_option("--pin"));
    add_shell_option(app, job);
    add_text_option(app, "--cwd", "DIR", "Run the tasks in this directory", job.directory);
    add_variables_option(app, options.variables);
    add_container_options(app, job);
    add_text_option(app, "--site", "NAME,...", "Run only at these sites", job.site);
    add_number_option(app, "--priority", job.priority, -limits::priority, limits::priority,
                      "The priority among your own jobs; a higher number starts first");
    add_number_option(app, "--retries", job.retries, 0, limits::retries,
                      "Run a failed task again up to N times");
    add_number_option(app, "--max-running", job.max_running, 1, highest_index,
                      "Run at most N of the job's tasks at a time");
}

void add_allocation_options(CLI::App& app, JobDescription& job) {
    add_number_option(app, "--nodes", job.resources.nodes, 1, largest_count,
                      "Take N whole nodes, in a batch job that no other job shares. --cpus then counts the "
                      "cores of each node")
        ->excludes("--mode")
        ->each([&](Text) {
            job.resources.mode = NodeMode::co;
            job.own_allocation = true;
        });
    add_number_option(app, "--ranks", job.resources.ranks, 1, largest_count,
                      "The number of MPI ranks on each node. They divide the node's --cpus between them "
                      "(default: one rank for each core)");
    add_parsed_option(app, "--warn", "SIGNAL@TIME",
                      "Send a signal before the time limit: USR1@5m sends SIGUSR1 five minutes before it",
                      [&](Text text) { job.warning = parse_warning(text); });
}

void add_placement_options(CLI::App& app, JobDescription& job) {
    app.option_defaults()->group("When and where the job runs");
    add_parsed_option(app, "--name", "NAME", "A name for the job, which 'htcgrid list' shows",
                      [&](Text text) { job.name = is_utf8(text) ? text : printable(text); });
    add_text_option(app, "--project", "NAME",
                    "The project to charge, which the scheduler gets as its account", job.project);
    add_text_option(app, "--site", "NAME,...",
                    "Run only at these sites. The site 'local' is the gateway's own machine", job.site);
    add_text_option(app, "--qos", "NAME",
                    "The quality of service to ask the scheduler for (default: the site's setting)", job.qos);
    add_text_option(
        app, "--constraint", "TEXT",
        "The features that the nodes must have, in the scheduler's own syntax (default: the site's setting)",
        job.constraint);
    add_text_option(app, "--reservation", "NAME",
                    "The scheduler's reservation to run in (default: the site's setting)", job.reservation);
    app.add_flag("--race", job.race,
                 "Queue at all of the job's sites at once, and not only at the site where it is expected to "
                 "finish first");
    add_number_option(app, "--priority", job.priority, -limits::priority, limits::priority,
                      "The priority among your own jobs; a higher number starts first (default: 0)");
}

void add_parent_options(CLI::App& app, SubmitOptions& options) {
    add_text_option(app, "--after", "JOB[.INDEX],...",
                    "Start only after these jobs or tasks have succeeded (repeatable)", options.after)
        ->take_all();
    add_text_option(app, "--after-any", "JOB[.INDEX],...",
                    "Start only after these jobs or tasks have ended, with or without success",
                    options.after_any)
        ->take_all();
    app.add_flag("--hold", options.job.hold,
                 "Submit the job held, so that it starts only after 'htcgrid release'");
    add_text_option(app, "--key", "KEY",
                    "Make the submission safe to repeat: with the same key, the same command returns the "
                    "existing job, and a different command is refused",
                    options.job.key);
}

void add_scheduling_options(CLI::App& app, SubmitOptions& options) {
    JobDescription& job = options.job;
    add_placement_options(app, job);
    add_parent_options(app, options);
    add_number_option(app, "--retries", job.retries, 0, limits::retries,
                      "Run a failed task again up to N times (default: 0)");
    add_number_option(app, "--max-failures", job.max_failures, 1, limits::tasks_per_job,
                      "Cancel the remaining tasks once N tasks have failed");
    add_number_option(app, "--max-running", job.max_running, 1, highest_index,
                      "Run at most N tasks at a time");
    add_text_option(app, "--mail", "ADDRESS", "Send an email to this address when the job has ended",
                    job.mail);
}

void add_environment_options(CLI::App& app, SubmitOptions& options) {
    app.option_defaults()->group("Directory, environment and files");
    add_text_option(app, "--cwd", "DIR", "Run the tasks in this directory (default: the current directory)",
                    options.job.directory);
    add_variables_option(app, options.variables);
    app.add_flag("--clean-env", options.clean_environment,
                 "Do not pass your environment to the tasks, except for the variables of --env");
}

}  // namespace htcgrid::cli
