#include "cli/main/job_options.hpp"

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/amounts.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

/// Cores, memory and GPUs may be named like any other resource.
void read_resource(Resources& needs, Text text) {
    const auto [name, amount] = split_resource(text);
    if (name == "cpus") {
        needs.cpus = to_integer<int>(amount).value_or(0);
        if (needs.cpus < 1) refuse("{} is not a whole number of cores", quote(amount));
    } else if (name == "memory") {
        needs.memory = above_zero(parse_size(amount));
    } else {
        check_resource_name(name);
        const double number = to_number(to_amount(parse_number(amount), name));
        (name == gpu_resource ? needs.gpus : needs.named[name]) = number;
    }
}

}  // namespace

CLI::Option* add_shell_option(CLI::App& app, JobDescription& job) {
    return add_text_option(app, "--shell", "COMMAND",
                           "Run this with bash, in place of a program; {} stays text", job.shell);
}

void add_time_limit_option(CLI::App& app, Text help, JobDescription& job) {
    add_parsed_option(app, "--time", "TIME", help,
                      [&](Text text) { job.resources.time = above_zero(parse_duration(text)); });
}

void add_variables_option(CLI::App& app, std::vector<std::string>& variables) {
    add_text_option(app, "--env", "NAME[=VALUE]", "Set a variable (repeatable)", variables)->take_all();
}

void add_resource_options(CLI::App& app, JobDescription& job, Text heading) {
    Resources& needs = job.resources;
    app.option_defaults()->group(heading);
    add_number_option(app, "--cpus", needs.cpus, 1, largest_count, "Cores (1)");
    add_parsed_option(
        app, "--memory", "SIZE",
        app.get_name() == "dag" ? "Memory, such as 4G" : "Memory, such as 4G; a task that takes more fails",
        [&](Text text) { needs.memory = above_zero(parse_size(text)); });
    add_parsed_option(app, "--gpus", "N", "GPUs, or a fraction of one such as 0.25 (0)",
                      [&](Text text) { read_resource(needs, "gpus=" + text); });
    add_parsed_option(app, "--resource", "NAME=AMOUNT",
                      "A resource that nodes offer, or a pool such as licences (repeatable)",
                      [&](Text text) { read_resource(needs, text); })
        ->take_all();
    add_time_limit_option(app, "A time limit, such as 90s, 1h30m or 01:30:00", job);
    add_parsed_option(app, "--mode", "vn|co", "vn shares a node (the default); co takes it whole",
                      [&](Text text) { needs.mode = parse_name<NodeMode>(lower_case(text)); });
    app.add_flag("--pin", job.pin, "Bind each task to its cores");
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
}

void add_environment_options(CLI::App& app, SubmitOptions& options) {
    app.option_defaults()->group("Directory, environment and files");
    add_text_option(app, "--cwd", "DIR", "Run here (the current directory)", options.job.directory);
    add_variables_option(app, options.variables);
    app.add_flag("--clean-env", options.clean_environment,
                 "Pass on none of your variables but those of --env");
}

}  // namespace htcgrid::cli
