#include "libhtcgrid/model/file_checks.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/output_files.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/model/value_checks.hpp"

namespace htcgrid {
namespace {

/// Whether the job's command or its shell command has that very word.
bool is_named_by_command(const JobDescription& job, const std::string& path) {
    return std::ranges::count(job.command, path) > 0 ||
           std::ranges::any_of(simple_commands(job.shell), [&](const SimpleCommand& command) {
               return command.input_file == path || std::ranges::count(command.words, path) > 0;
           });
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

void check_url(std::string_view url) {
    check_bytes(url, limits::path_bytes, "a URL");
    if (!scheme_of(url)) refuse("{} is not a file, http, https or gsiftp URL", quote(url));
    if (scheme_of(url) == Scheme::file) static_cast<void>(path_of_file_url(url));
}

template <class Files>
void check_url_list(const Files& files, std::string_view what) {
    check_count(std::ssize(files), limits::staged_files, "files to move by URL");
    std::int64_t bytes = 0;
    for (const auto& file : files) {
        check_file_name(file.name, what);
        check_url(file.url);
        bytes += std::ssize(file.name) + std::ssize(file.url);
    }
    check_count(bytes, limits::url_bytes_per_task, "bytes of URLs and their files' names for one task");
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

}  // namespace

void check_sources(const JobDescription& job) {
    check_count(std::ssize(job.sources), 2 * limits::inputs_per_job, "scripts and programs");
    for (const SourceFile& source : job.sources) {
        check_bytes(source.name, 2 * limits::path_bytes, "the name of a source");
        check_bytes(source.digest, limits::label_bytes, "the digest of a source");
    }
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

void check_url_files(const TaskSpec& task) {
    check_url_list(task.url_inputs, "input file");
    check_url_list(task.url_outputs, "output file");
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

}  // namespace htcgrid
