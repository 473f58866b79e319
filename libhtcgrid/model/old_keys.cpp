#include "libhtcgrid/model/old_keys.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/work_digest.hpp"

namespace htcgrid {
namespace {

/// The fingerprint of schema 9 and before, which covers only the command and the tasks.
std::string old_fingerprint(const JobDescription& job, const std::vector<std::string>& command) {
    Sha256 digest;
    for (const auto* list : {&command, &job.lines, &job.commands}) {
        digest.add(std::to_string(list->size()) + ":");
        for (const std::string& text : *list) digest.add({text.c_str(), text.size() + 1});
    }
    for (const auto& [first, last, step] : indices_of(job))
        digest.add(fmt::format("{}-{}:{},", first, last, step));
    return digest.finish();
}

/// A batch script is the job's standard input. Its command is a shell with code that htcgrid has written, and
/// then the script's name and arguments. Only those are the user's.
bool is_same_batch_command(const std::vector<std::string>& before, const JobDescription& job) {
    const auto code_in = [](const std::vector<std::string>& words) {
        return std::ranges::find_if(
            words, [](const std::string& word) { return word.starts_with("htcgrid_script="); });
    };
    return !job.stdin_digest.empty() && code_in(before) != before.end() &&
           code_in(job.command) != job.command.end() &&
           std::equal(code_in(before) + 1, before.end(), code_in(job.command) + 1, job.command.end());
}

auto files_in(const TaskSpec& task) {
    std::set<std::pair<std::string, std::string>> inputs;
    for (const InputFile& input : task.inputs) inputs.emplace(input.name, input.digest);
    return std::tuple{task.directory,
                      task.stdin_path,
                      task.stdin_digest,
                      task.stdout_path,
                      task.stderr_path,
                      inputs,
                      std::set<std::string>{task.outputs.begin(), task.outputs.end()}};
}

}  // namespace

bool repeats_old_job(const JobDescription& job, const SharedSpec& stored, const std::string& fingerprint) {
    const std::vector<std::string>& before = stored.defaults.command;
    // The clients of that time send their whole environment, and do not say which variables are inherited.
    const bool has_same_variables =
        job.inherited.empty() || std::ranges::includes(stored.environment, given_variables(job));
    return fingerprint == old_fingerprint(job, is_same_batch_command(before, job) ? before : job.command) &&
           files_in(stored.defaults) == files_in(defaults_of(job)) && has_same_variables;
}

}  // namespace htcgrid
