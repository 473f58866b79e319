#include "libhtcgrid/model/awaited_outputs.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/task_names.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid {
namespace {

std::string path_within(const std::filesystem::path& directory, const std::string& name) {
    return (directory / name / "").lexically_normal().parent_path();
}

bool fetches_outputs(const SimpleCommand& command) {
    const auto is_fetch = [](const std::string& program, const std::string& verb) {
        return (program == "htcgrid" || program.ends_with("/htcgrid")) && is_one_of(verb, {"fetch", "wait"});
    };
    return std::ranges::adjacent_find(command.words, is_fetch) != command.words.end();
}

/// Returns the task's commands, including those in an argument of `sh -c` or `bash -ec`.
std::vector<SimpleCommand> commands_of(const TaskSpec& task) {
    std::vector<SimpleCommand> commands = simple_commands(task.shell);
    commands.push_back({.words = task.command, .input_file = task.stdin_path.value_or("")});
    for (std::size_t position = 1; position < task.command.size(); ++position) {
        const std::string& option = task.command[position - 1];
        if (option.starts_with('-') && !option.starts_with("--") && option.ends_with('c'))
            std::ranges::move(simple_commands(task.command[position]), std::back_inserter(commands));
    }
    return commands;
}

/// A word with neither a dot nor a slash, such as the one in `make build`, need not be a file's name.
std::vector<std::string> likely_file_names(const SimpleCommand& command) {
    std::vector<std::string> names;
    if (!command.input_file.empty()) names.push_back(command.input_file);
    if (!command.words.empty() && (command.words.front() == "echo" || command.words.front() == "printf"))
        return names;
    for (const std::string& word : command.words) {
        std::string name = word.starts_with('-') ? word.substr(word.find('=') + 1) : word;
        if (name.find_first_of("./") != std::string::npos) names.push_back(std::move(name));
    }
    return names;
}

void add_outputs_of_task(AwaitedOutputs& outputs, const JobDescription& job, std::size_t position) {
    const Placeholders placeholders{.set = PlaceholderSet::all, .replace = job.replace};
    const auto index = static_cast<TaskIndex>(position + 1);
    for (const std::string& name : job.tasks[position].outputs)
        outputs.add(placeholders.fill(name, {index, std::to_string(index)}), describe_task(job, position));
}

}  // namespace

void AwaitedOutputs::add(const std::string& name, const std::string& maker) {
    // An output that is the whole directory does not say which of the files there it will replace.
    if (std::string path = path_within(directory_, name); path != path_within(directory_, "."))
        makers_.try_emplace(std::move(path), maker);
}

AwaitedOutputs::Output AwaitedOutputs::described(const std::string& path) const {
    return {path, std::filesystem::path{path}.lexically_proximate(directory_), makers_.at(path)};
}

std::vector<AwaitedOutputs::Output> AwaitedOutputs::all() const {
    std::vector<Output> outputs;
    outputs.reserve(makers_.size());
    for (const auto& [path, maker] : makers_) outputs.push_back(described(path));
    return outputs;
}

std::optional<AwaitedOutputs::Output> AwaitedOutputs::at_path(const std::string& path) {
    // An output may be a directory.
    for (std::filesystem::path above = path; above.has_relative_path(); above = above.parent_path()) {
        if (makers_.contains(above)) return described(above);
    }
    if (path.find_first_of("*?[") == std::string::npos || unmatched_patterns_.contains(path))
        return std::nullopt;
    const std::string start = path.substr(0, path.find_first_of("*?["));
    for (auto entry = makers_.lower_bound(start); entry != makers_.end() && entry->first.starts_with(start);
         ++entry) {
        if (::fnmatch(path.c_str(), entry->first.c_str(), FNM_PATHNAME) == 0) return described(entry->first);
    }
    unmatched_patterns_.insert(path);
    return std::nullopt;
}

std::optional<AwaitedOutputs::Output> AwaitedOutputs::named_by(const TaskSpec& task) {
    if (makers_.empty() || !may_read_old_files(task)) return std::nullopt;
    for (const SimpleCommand& command : commands_of(task)) {
        for (const std::string& name : likely_file_names(command)) {
            if (auto output = at_path(path_within(task.directory.value_or(directory_), name))) return output;
        }
    }
    return std::nullopt;
}

bool may_read_old_files(const TaskSpec& task) {
    return !uses_scratch(task) && std::ranges::none_of(commands_of(task), fetches_outputs);
}

TaskSpec with_program_of(const JobDescription& job, TaskSpec task) {
    if (task.command.empty() && task.shell.empty()) {
        task.command = job.command;
        task.shell = job.shell;
    }
    if (!task.stdin_path) task.stdin_path = job.stdin_path;
    if (!task.directory) task.directory = job.directory;
    return task;
}

bool are_all_in_scratch(const JobDescription& job) {
    return !job.outputs.empty() ||
           std::ranges::any_of(job.inputs, [](const InputFile& input) { return !input.task; });
}

AwaitedOutputs outputs_awaited_within(const JobDescription& job) {
    AwaitedOutputs outputs{job.directory};
    const auto has_outputs = [](const TaskSpec& task) { return !task.outputs.empty(); };
    if (are_all_in_scratch(job) || std::ranges::none_of(job.tasks, has_outputs)) return outputs;
    std::vector<std::vector<std::size_t>> parents(job.tasks.size());
    for (const auto& [parent, child] : named_edges(job, assumed_earlier_tasks(job)).within)
        parents[child - 1].push_back(parent - 1);
    std::vector<std::size_t> to_visit;
    for (std::size_t position = 0; position < job.tasks.size(); ++position) {
        if (!parents[position].empty() && may_read_old_files(with_program_of(job, job.tasks[position])))
            to_visit.push_back(position);
    }
    std::vector<bool> is_awaited(job.tasks.size());
    while (!to_visit.empty()) {
        const std::size_t child = to_visit.back();
        to_visit.pop_back();
        for (const std::size_t parent : parents[child]) {
            if (is_awaited[parent]) continue;
            is_awaited[parent] = true;
            add_outputs_of_task(outputs, job, parent);
            to_visit.push_back(parent);
        }
    }
    return outputs;
}

void check_no_task_reads_an_output(const JobDescription& job) {
    const auto waits = [](const TaskSpec& task) { return !task.after.empty(); };
    if (are_all_in_scratch(job) || std::ranges::none_of(job.tasks, waits)) return;
    AwaitedOutputs outputs{job.directory};
    for (std::size_t position = 0; position < job.tasks.size(); ++position)
        add_outputs_of_task(outputs, job, position);
    for (std::size_t position = 0; position < job.tasks.size(); ++position) {
        if (!waits(job.tasks[position])) continue;
        const auto output = outputs.named_by(with_program_of(job, job.tasks[position]));
        if (!output) continue;
        refuse(
            "{} names {}, an output of {}, but outputs come back only after the job has ended",
            describe_task(job, position), quote(output->name), output->maker,
            Remedy{
                "pass the file through a directory that both tasks can see, without 'inputs' and 'outputs'"});
    }
}

}  // namespace htcgrid
