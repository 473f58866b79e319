#include "libhtcgrid/model/validate.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/graph.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/task_arguments.hpp"
#include "libhtcgrid/model/text.hpp"

namespace htcgrid {
namespace {

void check_count(std::int64_t count, std::int64_t limit, std::string_view what) {
    if (count <= limit) return;
    fail(ErrorKind::too_large, "the job has {} {}, and the limit is {}: split it up", with_commas(count),
         what, with_commas(limit));
}

void check_bytes(std::string_view bytes, std::int64_t limit, std::string_view what) {
    if (std::ssize(bytes) > limit) {
        fail(ErrorKind::too_large, "{} is {} bytes long, and the limit is {}: shorten it", what,
             with_commas(std::ssize(bytes)), with_commas(limit));
    }
    if (bytes.find('\0') != std::string_view::npos) {
        refuse("{} holds a NUL byte, which no program can be given: remove it", what);
    }
}

void check_label(std::string_view label, std::string_view what) {
    check_bytes(label, limits::label_bytes, what);
    if (!is_utf8(label)) refuse("{} {} is not UTF-8 text: choose another", what, quote(label));
}

void check_between(std::int64_t value, std::int64_t least, std::int64_t most, std::string_view what) {
    if (value >= least && value <= most) return;
    refuse("{} must be between {} and {}, not {}", what, with_commas(least), with_commas(most), value);
}

void check_numbers(const JobDescription& job) {
    constexpr int largest_count = 1'000'000;
    check_between(job.resources.cpus, 1, largest_count, "cpus");
    check_between(job.resources.gpus, 0, largest_count, "gpus");
    check_between(job.resources.nodes, 1, largest_count, "nodes");
    if (job.resources.memory < 0) refuse("memory cannot be negative");
    if (job.resources.time < Duration{} || job.resources.time > limits::time) {
        refuse("time must be between 0 and {} days", limits::time.count());
    }
    check_between(job.priority, -limits::priority, limits::priority, "priority");
    check_between(job.retries, 0, limits::retries, "retries");
    check_between(job.max_failures.value_or(1), 1, limits::tasks_per_job, "max_failures");
    check_between(job.max_running.value_or(1), 1, highest_index, "max_running");
    check_between(job.umask, 0, 0777, "umask");
    std::set<LimitedResource> limited;
    for (const SoftLimit& limit : job.soft_limits) {
        if (limit.value.value_or(0) < 0)
            refuse("a soft limit cannot be negative: for none, leave out its value");
        if (!limited.insert(limit.resource).second) refuse("a resource has two soft limits: remove one");
    }
    if (const auto& task = job.submitted_by; task && (task->job <= JobId{} || task->index.value_or(0) < 0))
        refuse("submitted_by names no task");
    if (const auto& warning = job.warning) {
        check_between(warning->signal, 1, 64, "a warning's signal");
        if (warning->before <= Duration{} || warning->before > limits::time)
            refuse("a warning must come some time before the end, and at most {} days", limits::time.count());
    }
}

void check_command(const JobDescription& job) {
    const int kinds =
        (job.array.empty() ? 0 : 1) + (job.lines.empty() ? 0 : 1) + (job.commands.empty() ? 0 : 1);
    if (kinds > 1) refuse("a job takes only one of array, lines and commands");
    if (!job.shell.empty() && (!job.command.empty() || !job.commands.empty() || job.gram))
        refuse("a job with a shell command takes no program, commands or GRAM options");
    if (job.commands.empty() && trim(job.shell).empty() &&
        (job.command.empty() || job.command.front().empty())) {
        refuse("the job names no program to run");
    }
    if (!job.commands.empty() && !job.command.empty()) refuse("a job takes a program or commands, not both");

    std::int64_t total = 0;
    check_bytes(job.shell, limits::argument_bytes, "the shell command");
    for (const std::string& argument : task_arguments(job)) {
        check_bytes(argument, limits::argument_bytes, "an argument");
        total += std::ssize(argument) + 1;
    }
    for (const auto& [name, value] : job.environment) {
        if (name.empty() || name.find_first_of(std::string_view{"=\0", 2}) != std::string::npos) {
            refuse("{} cannot be the name of a variable", quote(name));
        }
        check_bytes(value, limits::argument_bytes - std::ssize(name) - 1, "variable " + quote(name));
        total += std::ssize(name) + std::ssize(value) + 2;
    }
    check_count(total, limits::command_bytes, "bytes of arguments and environment");

    for (const auto* list : {&job.lines, &job.commands}) {
        check_count(std::ssize(*list), limits::lines_per_job, "lines");
        for (const std::string& line : *list) check_bytes(line, limits::argument_bytes, "a line");
    }
}

void check_given_variables(const JobDescription& job) {
    const std::set<std::string_view> inherited{job.inherited.begin(), job.inherited.end()};
    for (const auto& [name, value] : job.environment) {
        if (!inherited.contains(name)) check_not_overridden(name, job.resources.gpus);
    }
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
    const bool starts_with_line = job.directory.starts_with(placeholder) && !job.lines.empty();
    if (!job.directory.empty() && !job.directory.starts_with('/') && !job.directory.starts_with("~/") &&
        !starts_with_line) {
        refuse("the directory {} must be an absolute path", quote(job.directory));
    }
    for (const std::string& path : {job.stdout_path, job.stderr_path}) {
        // These would name the launcher's own streams.
        if (path == "-" || path.starts_with("/dev/std") || path == "/dev/tty" ||
            path.starts_with("/dev/fd/") || path.starts_with("/proc/self/")) {
            refuse("a task cannot write to {}: name a file, or name none and its output is captured",
                   quote(path));
        }
        if (path.empty() || path.starts_with("/dev/")) continue;
        if (path == job.stdin_path)
            refuse("writing {} would empty it before the task reads it: write to another file", quote(path));
        if (has_many_tasks(job) && has_placeholder(path) && is_named_by_command(job, path)) {
            refuse(
                "the command names {}, and writing the task's output there would empty it before the task "
                "starts: write to another file, such as {}",
                quote(path), quote(path + ".out"));
        }
    }
    if (job.stdin_digest.empty()) return;
    if (!job.stdin_path.empty()) refuse("a job takes stdin or stdin_digest, not both");
    if (!is_digest(job.stdin_digest)) refuse("{} is not a SHA-256 digest", quote(job.stdin_digest));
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
        if (!is_digest(input.digest)) refuse("{} is not a SHA-256 digest", quote(input.digest));
        if (input.task && !contains(indices, *input.task)) {
            refuse("input file {} is for task {}, which the job lacks", quote(input.name), *input.task);
        }
        std::set<std::string_view>& taken = names[input.task];
        if (!taken.insert(input.name).second) {
            refuse("two input files would both be named {}: rename one", quote(input.name));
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
    if (job.outputs.empty() && !has_placeholder(job.stdout_path) && !has_placeholder(job.stderr_path)) return;
    std::set<std::string_view> lines;
    for (const std::string& line : job.lines) {
        if (lines.insert(line).second) continue;
        refuse("the line {} comes twice, so one task would overwrite the other's output files", quote(line));
    }
    for (const std::string& output : job.outputs) {
        check_file_name(output, "output file");
        if (size_of(indices) > 1 && !has_placeholder(output)) {
            refuse("every task would overwrite output file {}: put {{}} in its name", quote(output));
        }
        for (const std::string& line : job.lines) {
            check_file_name(replace_all(output, placeholder, line), "output file");
        }
    }
}

void check_acyclic(std::span<const Edge> edges) {
    std::vector<TaskIndex> startable = topological_order(edges);
    std::ranges::sort(startable);
    for (const Edge& edge : edges) {
        if (std::ranges::binary_search(startable, edge.child)) continue;
        refuse("the edges form a cycle, so task {} could never start: remove one", edge.child);
    }
}

void check_dependencies(const JobDescription& job, std::span<const IndexRange> indices) {
    check_count(std::ssize(job.after) + std::ssize(job.after_any), limits::parents, "jobs to wait for");
    if (job.edges.empty()) return;
    check_count(std::ssize(job.edges), limits::edges, "edges");
    check_count(size_of(indices), limits::tasks_with_edges, "tasks joined by edges");
    for (const Edge& edge : job.edges) {
        for (const TaskIndex index : {edge.parent, edge.child}) {
            if (!contains(indices, index)) refuse("an edge names task {}, which the job lacks", index);
        }
    }
    check_acyclic(job.edges);
}

void check_url(std::string_view url) {
    check_bytes(url, limits::path_bytes, "a URL");
    if (!scheme_of(url)) refuse("{} is not a file, http, https or gsiftp URL", quote(url));
    if (scheme_of(url) == Scheme::file) static_cast<void>(path_of_file_url(url));
}

void check_staging(const JobDescription& job, const GramOptions& gram) {
    check_between(gram.attempts, 1, limits::staging_attempts, "the attempts at a transfer");
    for (const auto* transfers : {&gram.stage_in, &gram.stage_out}) {
        check_count(std::ssize(*transfers), limits::staged_files, "files to move in one stage");
        for (const Transfer& transfer : *transfers) {
            if (!text_of_data_url(transfer.from)) check_url(transfer.from);
            check_url(transfer.to);
            for (const std::string& name : {transfer.from_subject, transfer.to_subject})
                check_bytes(name, limits::path_bytes, "a subject name");
        }
    }
    check_count(std::ssize(gram.clean_up), limits::staged_files, "files to delete");
    for (const std::string& url : gram.clean_up) check_url(url);
    check_count(std::ssize(gram.directories), limits::staged_files, "directories to make");
    for (const std::string& url : gram.directories) {
        check_url(url);
        if (scheme_of(url) != Scheme::file)
            refuse("a directory is made only at a file URL, and not at {}", quote(url));
    }
    for (const StageTask& task : stage_tasks(job)) {
        std::int64_t bytes = 0;
        for (const std::string& word : stage_arguments(gram, task.stage)) bytes += std::ssize(word) + 1;
        check_count(bytes, mebibyte, "bytes of URLs in one stage");
    }
}

void check_gram(const JobDescription& job, std::span<const IndexRange> indices) {
    if (!job.gram) return;
    if (!job.lines.empty() || !job.commands.empty() || !job.edges.empty() || !job.inputs.empty() ||
        !job.outputs.empty() || job.new_files_are_outputs) {
        refuse("a GRAM job takes no lines, commands, edges, inputs or outputs");
    }
    if (indices.size() > 1 || indices.front().first != 1 || indices.front().step != 1)
        refuse("the tasks of a GRAM job are numbered from 1, without gaps");
    if (job.gram->cpu_time < Duration{} || job.gram->cpu_time > limits::time)
        refuse("CPU time must be between 0 and {} days", limits::time.count());
    check_staging(job, *job.gram);
    if (stage_tasks(job).empty()) return;
    check_count(size_of(indices), limits::staged_tasks, "tasks between its stages");
    if (job.max_failures) refuse("a job with stages takes no max_failures, which would cancel its clean-up");
}

}  // namespace

void validate(const JobDescription& job) {
    check_label(job.name, "the name");
    check_label(job.project, "the project");
    check_label(job.site, "the site");
    check_label(job.key, "the key");
    check_label(job.architecture, "the architecture");
    if (job.from_catalogue && job.command.empty())
        refuse("a job from the catalogue names its program, and takes no commands");
    check_numbers(job);
    check_command(job);
    check_given_variables(job);
    check_sources(job);
    check_paths(job);
    const std::vector<IndexRange> indices = indices_of(job);
    check_inputs(job, indices);
    check_outputs(job, indices);
    check_dependencies(job, indices);
    check_gram(job, indices);
}

bool is_set_by_htcgrid(std::string_view name, int gpus) {
    return is_listed(name, "HTCGRID_JOB_ID HTCGRID_TASK_INDEX HTCGRID_ATTEMPT HTCGRID_CPUS HTCGRID_SITE") ||
           (name == "CUDA_VISIBLE_DEVICES" && gpus > 0);
}

void check_not_overridden(std::string_view name, int gpus) {
    if (is_set_by_htcgrid(name, 0))
        refuse("htcgrid sets {} for each task, so it cannot be given: leave it out, or use another name",
               name);
    if (is_set_by_htcgrid(name, gpus))
        refuse("htcgrid sets {} to the GPUs that a task has asked for: leave out either it or the GPUs",
               name);
}

bool stays_inside(std::string_view path) {
    if (path.empty() || path.starts_with('/') || path.find('\0') != std::string_view::npos) return false;
    return std::ranges::count(split(path, '/'), "..") == 0;
}

bool is_digest(std::string_view text) {
    return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool has_placeholder(std::string_view text) {
    return text.find(placeholder) != std::string_view::npos;
}

bool has_many_tasks(const JobDescription& job) {
    return !job.gram && (!job.array.empty() || !job.lines.empty() || !job.commands.empty());
}

std::string path_for_task(const JobDescription& job, std::string_view path, TaskIndex index) {
    if (!has_many_tasks(job)) return std::string{path};
    return replace_all(path, placeholder,
                       job.lines.empty() ? std::to_string(index) : job.lines.at(index - 1));
}

}  // namespace htcgrid
