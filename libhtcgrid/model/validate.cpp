#include "libhtcgrid/model/validate.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/awaited_outputs.hpp"
#include "libhtcgrid/model/container.hpp"
#include "libhtcgrid/model/file_checks.hpp"
#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/model/graph.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/resource_set.hpp"
#include "libhtcgrid/model/scheduler_options.hpp"
#include "libhtcgrid/model/sweep.hpp"
#include "libhtcgrid/model/task_arguments.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/model/value_checks.hpp"

namespace htcgrid {
namespace {

void check_numbers(const JobDescription& job) {
    constexpr int largest_count = 1'000'000;
    check_between(job.resources.cpus, 1, largest_count, "cpus");
    check_amounts(job.resources);
    check_between(job.resources.nodes, 1, largest_count, "nodes");
    if (job.resources.memory < 0) refuse("memory cannot be negative");
    if (job.resources.time < Duration{} || job.resources.time > limits::time) {
        refuse("time must be between 0 and {} days", limits::time.count());
    }
    check_between(job.max_memory, 0, limits::node_memory, "max_memory");
    if (job.max_time < Duration{} || job.max_time > limits::time)
        refuse("max_time must be between 0 and {} days", limits::time.count());
    check_between(job.priority, -limits::priority, limits::priority, "priority");
    check_between(job.retries, 0, limits::retries, "retries");
    check_between(job.max_failures.value_or(1), 1, limits::tasks_per_job, "max_failures");
    check_between(job.max_running.value_or(1), 1, highest_index, "max_running");
    check_between(job.umask, 0, 0777, "umask");
    if (job.cpu_time < Duration{} || job.cpu_time > limits::time)
        refuse("CPU time must be between 0 and {} days", limits::time.count());
    std::set<LimitedResource> limited;
    for (const SoftLimit& limit : job.soft_limits) {
        if (limit.value.value_or(0) < 0)
            refuse("a soft limit cannot be negative", Remedy{"for none, leave out its value"});
        if (!limited.insert(limit.resource).second)
            refuse("a resource has two soft limits", Remedy{"remove one"});
    }
    if (const auto& task = job.submitted_by; task && (task->job <= JobId{} || task->index.value_or(0) < 0))
        refuse("submitted_by names no task");
    if (const auto& warning = job.warning) {
        check_between(warning->signal, 1, 64, "a warning's signal");
        check_label(warning->program, "a warning's program");
        if (warning->before <= Duration{} || warning->before > limits::time)
            refuse("a warning must come some time before the end, and at most {} days", limits::time.count());
    }
}

void check_command(const JobDescription& job) {
    if (!job.shell.empty() && (!job.command.empty() || !job.commands.empty()))
        refuse("a job with a shell command takes no program or commands");
    if (!job.commands.empty() && !job.command.empty()) refuse("a job takes a program or commands, not both");

    std::int64_t total = 0;
    check_bytes(job.shell, limits::argument_bytes, "the shell command");
    for (const std::string& argument : job.command)
        check_bytes(argument, limits::argument_bytes, "an argument");
    if (job.container) check_container(*job.container);
    for (const std::string& argument : task_arguments(job).words) {
        check_bytes(argument, limits::argument_bytes, "an argument");
        total += std::ssize(argument) + 1;
    }
    for (const auto* const variables : {&job.environment, &job.private_variables}) {
        for (const auto& [name, value] : *variables) {
            if (name.empty() || name.find_first_of(std::string_view{"=\0", 2}) != std::string::npos) {
                refuse("{} cannot be the name of a variable", quote(name));
            }
            check_bytes(value, limits::argument_bytes - std::ssize(name) - 1, "variable " + quote(name));
            total += std::ssize(name) + std::ssize(value) + 2;
        }
    }
    for (const auto& [name, text] : job.private_files) {
        if (!stays_inside(name) || name.find_first_of(std::string_view{"/\0", 2}) != std::string::npos)
            refuse("{} cannot be the name of a private file", quote(name));
        total += std::ssize(name) + std::ssize(text);
    }
    check_count(total, limits::command_bytes, "bytes of arguments and environment");

    for (const auto* list : {&job.lines, &job.commands}) {
        check_count(std::ssize(*list), limits::lines_per_job, "lines");
        for (const std::string& line : *list) check_bytes(line, limits::argument_bytes, "a line");
    }
}

bool names_program(std::span<const std::string> command, std::string_view shell) {
    return !trim(shell).empty() || (!command.empty() && !command.front().empty());
}

void check_kind(const JobDescription& job) {
    check_task_lists(job);
    if (!job.parameters.empty() && job.literal_braces)
        refuse("with literal braces no task could get its parameters");
    if (job.commands.empty() && job.tasks.empty() && !names_program(job.command, job.shell) &&
        !indices_of(job).empty())
        refuse("the job names no program to run");
    if (job.open && (job.staging || job.gang || job.own_allocation || job.resources.nodes > 1))
        refuse("an open job takes no staging, and cannot have an allocation of its own");
}

void check_varying_resources(const JobDescription& job, std::span<const IndexRange> indices) {
    if (job.varying_resources.empty()) return;
    check_name_count(std::ssize(job.varying_resources));
    const Placeholders placeholders = placeholders_of(job);
    for (const auto& [name, text] : job.varying_resources) {
        check_label(text, "a resource");
        if (!placeholders.occur_in(text))
            refuse("{}: {} is neither an amount nor one of this job's placeholders", printable(name),
                   quote(text));
    }
    if (!job.tasks.empty() || job.staging)
        refuse("a list of tasks, or a job with staging, takes no placeholders in its resources");
    check_count(size_of(indices), limits::lines_per_job, "tasks with resources of their own");
    const OwnSpecs specs{job};
    for_each_task(job, [&](const TaskValues& task) {
        const TaskSpec request = specs.request_of(task);
        with_subject([&] { return describe_task(job, task); },
                     [&] {
                         check_numbers({.resources = overlay(job.resources, request.resources),
                                        .max_memory = request.max_memory.value_or(0),
                                        .max_time = request.max_time.value_or(Duration{})});
                     });
    });
}

void check_job_options(const JobDescription& job, std::span<const IndexRange> indices) {
    const bool is_address = is_alphanumeric(job.mail, "@.+-_'=") && !job.mail.starts_with('-') &&
                            !job.mail.starts_with('@') && !job.mail.ends_with('@') &&
                            std::ranges::count(job.mail, '@') <= 1;
    if (!is_address || std::ssize(job.mail) > limits::label_bytes)
        refuse("{} is not one mail address", quote(job.mail));
    if ((job.staging || job.gang) && (job.resume || job.max_memory > 0 || job.max_time > Duration{}))
        refuse(
            "a job with staging or a gang runs whole and once, so it takes no resume and no range of memory "
            "or time");
    if (job.resume)
        check_count(size_of(indices), limits::lines_per_job, "tasks to compare with an earlier job");
}

void check_given_variables(const JobDescription& job) {
    const std::set<std::string_view> inherited{job.inherited.begin(), job.inherited.end()};
    for (const auto& [name, value] : job.environment) {
        if (!inherited.contains(name)) check_not_overridden(name, needs_devices(job.resources));
    }
    for (const auto& [name, value] : job.private_variables)
        check_not_overridden(name, needs_devices(job.resources));
}

void check_acyclic(const JobDescription& job, std::span<const Edge> edges) {
    std::vector<TaskIndex> startable = topological_order(edges);
    std::ranges::sort(startable);
    for (const Edge& edge : edges) {
        if (std::ranges::binary_search(startable, edge.child)) continue;
        const bool is_listed_task = edge.child >= 1 && edge.child <= std::ssize(job.tasks);
        refuse("tasks come after each other in a cycle, so {} could never start",
               is_listed_task ? describe_task(job, edge.child - 1) : fmt::format("task {}", edge.child));
    }
}

void check_dependencies(const JobDescription& job, std::span<const IndexRange> indices,
                        const EarlierTasks& earlier) {
    check_count(parent_count(job), limits::parents, "jobs to wait for");
    if (!job.after_each.empty()) {
        check_count(size_of(indices), limits::tasks_with_edges, "tasks that each wait for another");
        check_count(size_of(indices) * std::ssize(job.after_each), limits::edges, "edges");
    }
    if (job.final_task && (job.tasks.empty() || !contains(indices, *job.final_task)))
        refuse("the final task is to be {}, which is not among the job's tasks", *job.final_task);
    NamedEdges named = named_edges(job, earlier);
    std::vector<Edge>& edges = named.within;
    edges.insert(edges.end(), job.edges.begin(), job.edges.end());
    check_count(std::ssize(edges) + std::ssize(named.from_earlier), limits::edges, "edges");
    if (edges.empty()) return;
    check_count(size_of(indices), limits::tasks_with_edges, "tasks joined by edges");
    for (const Edge& edge : edges) {
        for (const TaskIndex index : {edge.parent, edge.child}) {
            if (!contains(indices, index)) refuse("an edge names task {}, which the job lacks", index);
            if (index == job.final_task) refuse("the final task comes after all others, so it takes no edge");
        }
    }
    check_acyclic(job, edges);
}

void check_own_program(std::string_view name) {
    if (!name.starts_with("htcgrid-") ||
        name.find_first_of(std::string_view{"/\0", 2}) != std::string_view::npos)
        refuse("{} is not the name of one of htcgrid's own programs", quote(name));
}

void check_suffix(const std::string& suffix) {
    check_label(suffix, "a suffix");
    if (suffix.find('/') != std::string::npos) refuse("a suffix cannot hold a slash");
}

void check_range(const InlineInput& input) {
    const FileRange range = input.range.value_or(FileRange{});
    if (!input.digest.empty()) refuse("an inline input takes a digest or a range, not both");
    check_bytes(range.path, limits::path_bytes, "the path of a range");
    check_label(range.stamp, "the stamp of a range");
    if (!range.path.starts_with('/')) refuse("the path of a range must be absolute");
    if (range.offset < 0 || range.size < 0) refuse("the offset and size of a range cannot be negative");
}

/// These are the members that a task has and a job lacks.
void check_task_only_members(const JobDescription& job, const TaskSpec& task) {
    check_bytes(task.name, limits::path_bytes, "its name");
    constexpr std::int64_t longest_version = 16 * kibibyte;
    check_bytes(task.version, longest_version, "its version");
    if (!is_utf8(task.version)) refuse("its version is not UTF-8 text");
    check_scheduler_options({task.qos, task.constraint, task.reservation});
    check_between(task.processes.value_or(1), 1, highest_index, "processes");
    if (!task.throttle.empty() && !job.throttles.contains(task.throttle))
        refuse("the job has no throttle {}", quote(task.throttle));
    check_url_files(task);
    if (task.builtin == true) check_own_program(task.command.empty() ? "" : task.command.front());
    if (task.wrapper) {
        check_own_program(task.wrapper->program);
        check_count(std::ssize(task.wrapper->input), limits::workflow_task_bytes,
                    "bytes that describe one task");
    }
    if (const auto& input = task.inline_input) {
        check_count(std::ssize(input->data), limits::workflow_task_bytes,
                    "bytes of inline input for one task");
        check_suffix(input->suffix);
        if (!input->digest.empty()) check_digest(input->digest);
        if (input->range) check_range(*input);
    }
    if (task.result_suffix) check_suffix(*task.result_suffix);
    if (task.result_suffix && !task.stdout_path.value_or(job.stdout_path).empty())
        refuse("a task's result file is its standard output, so that cannot also go to a file");
}

void check_tasks(const JobDescription& job) {
    check_count(std::ssize(job.tasks), limits::tasks_with_edges, "tasks with descriptions of their own");
    check_count(std::ssize(job.throttles), limits::task_groups, "throttles");
    for (const auto& [name, limit] : job.throttles) {
        check_bytes(name, limits::path_bytes, "the name of a throttle");
        check_between(limit, 1, highest_index, "a throttle");
    }
    const Placeholders placeholders = placeholders_of(job);
    std::set<std::string_view> outputs;
    for (std::size_t position = 0; position < job.tasks.size(); ++position) {
        const TaskSpec& task = job.tasks[position];
        with_subject([&] { return describe_task(job, position); }, [&] { validate_task(job, task); });
        for (const std::string& output : task.outputs) {
            if (task.bare_scratch != true && !placeholders.occur_in(output) && !outputs.insert(output).second)
                refuse("two tasks would write the output file {}", quote(output), Remedy{"rename one"});
        }
    }
}

void check_gang(const JobDescription& job) {
    if (!job.gang) return;
    validate(*job.gang);
    if (std::ssize(job.tasks) > limits::components)
        fail(ErrorKind::too_large, "the limit is {} components in one coupled job", limits::components);
    const auto may_run_apart = [](const TaskSpec& task) {
        return !task.after.empty() || !task.throttle.empty() || task.retries.value_or(0) > 0;
    };
    if (job.tasks.empty() || !job.edges.empty() || job.final_task || job.retries > 0 || job.max_running ||
        std::ranges::any_of(job.tasks, may_run_apart))
        refuse(
            "a gang is a list of tasks that all run at once and only once: it takes no edges, retries or "
            "throttles");
    for (const TaskSpec& task : job.tasks) check_label(task.name, "the name of a gang's member");
}

}  // namespace

void check_task_lists(const JobDescription& job) {
    const std::array is_empty{job.array.empty(), job.lines.empty(), job.commands.empty(), job.tasks.empty(),
                              job.parameters.empty()};
    if (std::ranges::count(is_empty, false) > 1)
        refuse("a job takes only one of array, lines, commands, tasks and parameters");
    check_parameters(job.parameters);
}

void validate(const JobDescription& job, const EarlierTasks& earlier) {
    check_label(job.name, "the name");
    check_label(job.project, "the project");
    check_label(job.site, "the site");
    check_scheduler_options({job.qos, job.constraint, job.reservation});
    check_label(job.key, "the key");
    check_label(job.delegation, "the delegation");
    check_label(job.architecture, "the architecture");
    check_label(job.command_label, "the label of the command");
    check_label(job.replace, "the text to replace");
    check_count(std::ssize(job.labels), limits::labels, "labels");
    for (const auto& [name, text] : job.labels) {
        check_label(name, "the name of a label");
        check_bytes(text, limits::path_bytes, "a label");
    }
    if (job.from_catalogue && job.command.empty())
        refuse("a job from the catalogue names its program, and takes no commands");
    check_numbers(job);
    check_kind(job);
    check_command(job);
    check_given_variables(job);
    check_sources(job);
    check_paths(job);
    const std::vector<IndexRange> indices = indices_of(job);
    check_varying_resources(job, indices);
    check_job_options(job, indices);
    check_inputs(job, indices);
    check_outputs(job, indices);
    check_tasks(job);
    check_dependencies(job, indices, earlier);
    check_no_task_reads_an_output(job);
    check_stages(job, indices);
    check_gang(job);
}

void validate_task(const JobDescription& job, const TaskSpec& task) {
    const bool has_own_program = !task.command.empty() || !task.shell.empty();
    if (task.skip != true && !task.wrapper &&
        !(has_own_program ? names_program(task.command, task.shell) : names_program(job.command, job.shell)))
        refuse("it names no program to run");
    check_task_only_members(job, task);
    // The task's own members are checked as those of a job of one task.
    JobDescription alone = job_with_defaults(task);
    alone.resources = overlay(job.resources, task.resources);
    if (!task.stdin_path && !task.stdin_digest) alone.stdin_path = job.stdin_path;
    if (!task.stdout_path) alone.stdout_path = job.stdout_path;
    check_label(alone.site, "the site");
    check_label(alone.command_label, "the label of the command");
    check_numbers(alone);
    check_command(alone);
    check_given_variables(alone);
    for (const char* const name : gpu_variables) {
        if (needs_devices(alone.resources) && task.clean_environment != true &&
            job.environment.contains(name) && std::ranges::count(job.inherited, name) == 0)
            check_not_overridden(name, true);
    }
    check_paths(alone);
    const std::array indices{only(1)};
    check_inputs(alone, indices);
    check_outputs(alone, indices);
    if (std::ranges::any_of(task.inputs, [](const InputFile& input) { return input.task.has_value(); }))
        refuse("its own input files take no task number");
}

std::int64_t parent_count(const JobDescription& job) {
    return std::ssize(job.after) + std::ssize(job.after_any) + std::ssize(job.after_failure) +
           std::ssize(job.after_each);
}

bool is_set_by_htcgrid(std::string_view name, bool has_devices) {
    return is_listed(name, "HTCGRID_JOB_ID HTCGRID_TASK_INDEX HTCGRID_ATTEMPT HTCGRID_CPUS HTCGRID_SITE") ||
           name == job_credential_variable || (is_gpu_variable(name) && has_devices);
}

void check_not_overridden(std::string_view name, bool has_devices) {
    if (is_set_by_htcgrid(name, false))
        refuse("htcgrid sets {} for each task, so it cannot be given", name,
               Remedy{"leave it out, or use another name"});
    if (is_set_by_htcgrid(name, has_devices))
        refuse("htcgrid sets {} to the GPUs that a task has asked for", name,
               Remedy{"leave out either it or the GPUs"});
}

bool stays_inside(std::string_view path) {
    if (path.empty() || path.starts_with('/') || path.find('\0') != std::string_view::npos) return false;
    return std::ranges::count(split(path, '/'), "..") == 0;
}

bool is_digest(std::string_view text) {
    return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void check_digest(std::string_view text) {
    if (!is_digest(text)) refuse("{} is not a SHA-256 digest", quote(text));
}

}  // namespace htcgrid
