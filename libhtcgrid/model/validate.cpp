#include "libhtcgrid/model/validate.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/awaited_outputs.hpp"
#include "libhtcgrid/model/container.hpp"
#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/model/graph.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/output_files.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/resource_set.hpp"
#include "libhtcgrid/model/scheduler_options.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/sweep.hpp"
#include "libhtcgrid/model/task_arguments.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid {
namespace {

void check_count(std::int64_t count, std::int64_t limit, std::string_view what) {
    if (count <= limit) return;
    fail(ErrorKind::too_large, "the job has {} {}, and the limit is {}", with_commas(count), what,
         with_commas(limit), Remedy{"split it up"});
}

void check_bytes(std::string_view bytes, std::int64_t limit, std::string_view what) {
    if (std::ssize(bytes) > limit) {
        fail(ErrorKind::too_large, "{} is {} bytes long, and the limit is {}", what,
             with_commas(std::ssize(bytes)), with_commas(limit), Remedy{"shorten it"});
    }
    if (bytes.find('\0') != std::string_view::npos) {
        refuse("{} holds a NUL byte, which no program can be given", what, Remedy{"remove it"});
    }
}

void check_label(std::string_view label, std::string_view what) {
    check_bytes(label, limits::label_bytes, what);
    if (!is_utf8(label)) refuse("{} {} is not UTF-8 text", what, quote(label), Remedy{"choose another"});
}

void check_between(std::int64_t value, std::int64_t least, std::int64_t most, std::string_view what) {
    if (value >= least && value <= most) return;
    refuse("{} must be between {} and {}, not {}", what, with_commas(least), with_commas(most), value);
}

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
    const std::array is_empty{job.array.empty(), job.lines.empty(), job.commands.empty(), job.tasks.empty(),
                              job.parameters.empty()};
    if (std::ranges::count(is_empty, false) > 1)
        refuse("a job takes only one of array, lines, commands, tasks and parameters");
    check_parameters(job.parameters);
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

void check_sources(const JobDescription& job) {
    check_count(std::ssize(job.sources), 2 * limits::inputs_per_job, "scripts and programs");
    for (const SourceFile& source : job.sources) {
        check_bytes(source.name, 2 * limits::path_bytes, "the name of a source");
        check_bytes(source.digest, limits::label_bytes, "the digest of a source");
    }
}

/// Whether the job's command or its shell command has that very word.
bool is_named_by_command(const JobDescription& job, const std::string& path) {
    return std::ranges::count(job.command, path) > 0 ||
           std::ranges::any_of(simple_commands(job.shell), [&](const SimpleCommand& command) {
               return command.input_file == path || std::ranges::count(command.words, path) > 0;
           });
}

void check_paths(const JobDescription& job) {
    for (const auto* path : {&job.directory, &job.stdin_path, &job.stdout_path, &job.stderr_path}) {
        check_bytes(*path, limits::path_bytes, "a path");
    }
    check_count(std::ssize(job.source_paths), limits::files_per_task, "source paths");
    for (const std::string& path : job.source_paths) check_bytes(path, limits::path_bytes, "a path");
    const Placeholders placeholders = placeholders_of(job);
    const bool starts_with_line =
        placeholders.begin(job.directory) && !(job.lines.empty() && job.parameters.empty());
    if (!job.directory.empty() && !job.directory.starts_with('/') && !job.directory.starts_with("~/") &&
        !starts_with_line) {
        refuse("the directory {} must be an absolute path", quote(job.directory));
    }
    for (const std::string& path : {job.stdout_path, job.stderr_path}) {
        // These would name the launcher's own streams.
        if (path == "-" || path.starts_with("/dev/std") || path == "/dev/tty" ||
            path.starts_with("/dev/fd/") || path.starts_with("/proc/self/")) {
            refuse("a task cannot write to {}", quote(path),
                   Remedy{"name a file, or name none and its output is captured"});
        }
        if (path.empty() || path.starts_with("/dev/")) continue;
        if (path == job.stdin_path)
            refuse("writing {} would empty it before the task reads it", quote(path),
                   Remedy{"write to another file"});
        if (placeholders.occur_in(path) && is_named_by_command(job, path)) {
            refuse(
                "the command names {}, and writing the task's output there would empty it before the task "
                "starts",
                quote(path), Remedy{"write to another file, such as {}", quote(path + ".out")});
        }
    }
    if (job.stdin_digest.empty()) return;
    if (!job.stdin_path.empty()) refuse("a job takes stdin or stdin_digest, not both");
    check_digest(job.stdin_digest);
}

void check_file_name(std::string_view name, std::string_view what) {
    check_bytes(name, limits::path_bytes, what);
    if (!stays_inside(name)) refuse("{} {} must be a relative path without '..'", what, quote(name));
}

template <class Names>
void check_name_bytes(const Names& names) {
    std::int64_t bytes = 0;
    for (const auto& name : names) bytes += std::ssize(name);
    check_count(bytes, limits::file_name_bytes, "bytes of file names for one task");
}

void check_inputs(const JobDescription& job, std::span<const IndexRange> indices) {
    check_count(std::ssize(job.inputs), limits::inputs_per_job, "input files");
    std::map<std::optional<TaskIndex>, std::set<std::string_view>> names;
    for (const InputFile& input : job.inputs) {
        check_file_name(input.name, "input file");
        check_digest(input.digest);
        if (input.task && !contains(indices, *input.task)) {
            refuse("input file {} is for task {}, which the job lacks", quote(input.name), *input.task);
        }
        std::set<std::string_view>& taken = names[input.task];
        if (!taken.insert(input.name).second) {
            refuse("two input files would both be named {}", quote(input.name), Remedy{"rename one"});
        }
        check_count(std::ssize(taken), limits::files_per_task, "input files for one task");
    }
    for (const auto& entry : names) check_name_bytes(entry.second);
}

void check_outputs(const JobDescription& job, std::span<const IndexRange> indices) {
    check_count(std::ssize(job.outputs), limits::files_per_task, "output files for one task");
    check_name_bytes(job.outputs);
    if (job.new_files_are_outputs && size_of(indices) > 1)
        refuse("new_files_are_outputs is for a job of one task: several would overwrite each other's");
    const Placeholders placeholders = placeholders_of(job);
    for (const std::string& output : job.outputs) {
        check_file_name(output, "output file");
        if (size_of(indices) > 1 && !placeholders.occur_in(output)) {
            refuse("every task would overwrite output file {}", quote(output),
                   Remedy{"put {} in its name", printable(placeholders.plain())});
        }
        if (job.lines.empty() && job.parameters.empty()) continue;
        for_each_path(job, output,
                      [](TaskIndex, const std::string& path) { check_file_name(path, "output file"); });
    }
    check_tasks_write_different_files(job);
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

/// These are the members that a task has and a job lacks.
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

void check_url(std::string_view url) {
    check_bytes(url, limits::path_bytes, "a URL");
    if (!scheme_of(url)) refuse("{} is not a file, http, https or gsiftp URL", quote(url));
    if (scheme_of(url) == Scheme::file) static_cast<void>(path_of_file_url(url));
}

template <class Files>
void check_url_files(const Files& files, std::string_view what) {
    check_count(std::ssize(files), limits::staged_files, "files to move by URL");
    std::int64_t bytes = 0;
    for (const auto& file : files) {
        check_file_name(file.name, what);
        check_url(file.url);
        bytes += std::ssize(file.name) + std::ssize(file.url);
    }
    check_count(bytes, limits::url_bytes_per_task, "bytes of URLs and their files' names for one task");
}

void check_task_only_members(const JobDescription& job, const TaskSpec& task) {
    check_bytes(task.name, limits::path_bytes, "its name");
    constexpr std::int64_t longest_version = 16 * kibibyte;
    check_bytes(task.version, longest_version, "its version");
    if (!is_utf8(task.version)) refuse("its version is not UTF-8 text");
    check_scheduler_options({task.qos, task.constraint, task.reservation});
    check_between(task.processes.value_or(1), 1, highest_index, "processes");
    if (!task.throttle.empty() && !job.throttles.contains(task.throttle))
        refuse("the job has no throttle {}", quote(task.throttle));
    check_url_files(task.url_inputs, "input file");
    check_url_files(task.url_outputs, "output file");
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

void check_staging(const JobDescription& job, const StagingOptions& staging) {
    check_between(staging.attempts, 1, limits::staging_attempts, "the attempts at a transfer");
    for (const auto* transfers : {&staging.inputs, &staging.outputs}) {
        check_count(std::ssize(*transfers), limits::staged_files, "files to move in one stage");
        for (const Transfer& transfer : *transfers) {
            if (!text_of_data_url(transfer.from)) check_url(transfer.from);
            check_url(transfer.to);
            for (const std::string& name : {transfer.from_subject, transfer.to_subject})
                check_bytes(name, limits::path_bytes, "a subject name");
        }
    }
    check_count(std::ssize(staging.clean_up), limits::staged_files, "files to delete");
    for (const std::string& url : staging.clean_up) check_url(url);
    check_count(std::ssize(staging.directories), limits::staged_files, "directories to make");
    for (const std::string& url : staging.directories) {
        check_url(url);
        if (scheme_of(url) != Scheme::file)
            refuse("a directory is made only at a file URL, and not at {}", quote(url));
    }
    for (const StageTask& task : stage_tasks(job)) {
        std::int64_t bytes = 0;
        for (const std::string& word : stage_arguments(staging, task.stage)) bytes += std::ssize(word) + 1;
        check_count(bytes, mebibyte, "bytes of URLs in one stage");
    }
}

void check_stages(const JobDescription& job, std::span<const IndexRange> indices) {
    if (!job.staging) return;
    if (!job.lines.empty() || !job.parameters.empty() || !job.commands.empty() || !job.tasks.empty() ||
        !job.edges.empty() || !job.inputs.empty() || !job.outputs.empty() || job.new_files_are_outputs) {
        refuse("a job with staging takes no lines, parameters, commands, tasks, edges, inputs or outputs");
    }
    if (indices.size() > 1 || indices.front().first != 1 || indices.front().step != 1)
        refuse("the tasks of a job with staging are numbered from 1, without gaps");
    check_staging(job, *job.staging);
    if (stage_tasks(job).empty()) return;
    check_count(size_of(indices), limits::staged_tasks, "tasks between its stages");
    if (job.max_failures) refuse("a job with stages takes no max_failures, which would cancel its clean-up");
}

}  // namespace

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
