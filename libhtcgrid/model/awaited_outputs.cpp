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

/// Returns the words that may be names of files, including those in an argument of `sh -c`.
std::vector<std::string> possible_file_names(const TaskSpec& task) {
    std::vector<std::string> words = task.command;
    const auto add_words_of = [&](std::string_view code) {
        for (const SimpleCommand& command : simple_commands(code)) {
            words.insert(words.end(), command.words.begin(), command.words.end());
            words.push_back(command.input_file);
        }
    };
    add_words_of(task.shell);
    for (std::size_t position = 1; position < task.command.size(); ++position) {
        if (task.command[position - 1] == "-c") add_words_of(task.command[position]);
    }
    words.push_back(task.stdin_path.value_or(""));
    for (std::string& word : words) {
        if (word.starts_with('-')) word.erase(0, word.find('=') + 1);
    }
    std::erase(words, "");
    return words;
}

}  // namespace

void AwaitedOutputs::add(const std::string& name, std::string maker) {
    makers_.try_emplace(path_within(directory_, name), std::move(maker));
}

std::optional<AwaitedOutputs::Output> AwaitedOutputs::at_path(const std::string& path) {
    const auto described = [&](const auto& entry) {
        return Output{std::filesystem::path{entry.first}.lexically_proximate(directory_), entry.second};
    };
    // An output may be a directory.
    for (std::filesystem::path above = path; above.has_relative_path(); above = above.parent_path()) {
        if (const auto entry = makers_.find(above); entry != makers_.end()) return described(*entry);
    }
    if (path.find_first_of("*?") == std::string::npos || unmatched_patterns_.contains(path))
        return std::nullopt;
    const std::string start = path.substr(0, path.find_first_of("*?["));
    for (auto entry = makers_.lower_bound(start); entry != makers_.end() && entry->first.starts_with(start);
         ++entry) {
        if (::fnmatch(path.c_str(), entry->first.c_str(), FNM_PATHNAME) == 0) return described(*entry);
    }
    unmatched_patterns_.insert(path);
    return std::nullopt;
}

std::optional<AwaitedOutputs::Output> AwaitedOutputs::named_by(const TaskSpec& task) {
    if (makers_.empty() || uses_scratch(task)) return std::nullopt;
    const std::vector<std::string> words = possible_file_names(task);
    const auto is_htcgrid = [](const std::string& word) {
        return word == "htcgrid" || word.ends_with("/htcgrid");
    };
    if (std::ranges::any_of(words, is_htcgrid)) return std::nullopt;
    for (const std::string& word : words) {
        // A lone asterisk is more often a multiplication or a part of a query than a pattern.
        if (word == "*") continue;
        if (auto output = at_path(path_within(task.directory.value_or(directory_), word))) return output;
    }
    return std::nullopt;
}

void check_no_task_reads_an_output(const JobDescription& job) {
    // With the job's own inputs or outputs, all its tasks run in scratch directories.
    const auto is_for_all = [](const InputFile& input) { return !input.task; };
    const auto waits = [](const TaskSpec& task) { return !task.after.empty(); };
    if (!job.outputs.empty() || std::ranges::any_of(job.inputs, is_for_all) ||
        std::ranges::none_of(job.tasks, waits))
        return;
    AwaitedOutputs outputs{job.directory};
    const Placeholders placeholders{.set = PlaceholderSet::all, .replace = job.replace};
    for (std::size_t position = 0; position < job.tasks.size(); ++position) {
        const auto index = static_cast<TaskIndex>(position + 1);
        for (const std::string& name : job.tasks[position].outputs)
            outputs.add(placeholders.fill(name, {index, std::to_string(index)}),
                        describe_task(job, position));
    }
    for (std::size_t position = 0; position < job.tasks.size(); ++position) {
        if (!waits(job.tasks[position])) continue;
        const auto output = outputs.named_by(job.tasks[position]);
        if (!output) continue;
        refuse(
            "{} names {}, an output of {}, but outputs come back only after the job has ended; pass the file "
            "through a directory that both tasks can see, without 'inputs' and 'outputs'",
            describe_task(job, position), quote(output->name), output->maker);
    }
}

}  // namespace htcgrid
