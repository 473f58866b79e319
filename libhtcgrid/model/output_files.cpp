#include "libhtcgrid/model/output_files.hpp"

#include <algorithm>
#include <filesystem>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/task_list.hpp"

namespace htcgrid {
namespace {

std::vector<std::string> files_replaced_by_shell(const JobDescription& job) {
    std::vector<std::string> paths;
    const bool runs_in_scratch = !job.inputs.empty() || !job.outputs.empty();
    for (const SimpleCommand& command : simple_commands(job.shell)) {
        // Only the shell knows where a path leads after these, or whether a later command runs at all.
        if (is_listed(command.words.front(), "cd pushd [ [[ test case flock")) break;
        for (const std::string& path : command.replaced_files) {
            if (path.find('$') == std::string::npos && (!runs_in_scratch || path.starts_with('/')))
                paths.push_back(path);
        }
    }
    return paths;
}

/// Lists the files of each task in turn.
class WrittenFiles {
public:
    explicit WrittenFiles(const JobDescription& job)
        : job_{job}, placeholders_{placeholders_of(job)}, paths_{files_replaced_by_shell(job)} {
        paths_.insert(paths_.end(), {job.stdout_path, job.stderr_path});
        paths_.insert(paths_.end(), job.outputs.begin(), job.outputs.end());
        std::erase_if(paths_, [&](const std::string& path) { return !placeholders_.occur_in(path); });
        if (!placeholders_.occur_in(job.directory)) return;
        for (std::string& path : paths_) path = std::filesystem::path{job.directory} / path;
    }

    [[nodiscard]] bool empty() const { return paths_.empty(); }

    void for_each(const std::function<void(const TaskValues&, const std::string&)>& visit) const {
        std::vector<std::string> own;
        for_each_task(job_, [&](const TaskValues& task) {
            own.clear();
            for (const std::string& path : paths_) {
                std::string file = placeholders_.fill(path, {task.index, task.name});
                // Normalising every path would take most of the time.
                if (file.find("./") != std::string::npos || file.find("//") != std::string::npos)
                    file = std::filesystem::path{file}.lexically_normal();
                if (file.empty() || file.starts_with("/dev/") || std::ranges::count(own, file) > 0) continue;
                visit(task, own.emplace_back(std::move(file)));
            }
        });
    }

private:
    const JobDescription& job_;
    Placeholders placeholders_;
    std::vector<std::string> paths_;
};

}  // namespace

void check_tasks_write_different_files(const JobDescription& job) {
    if (job.lines.empty() && job.parameters.empty()) return;
    const WrittenFiles files{job};
    if (files.empty()) return;
    // The names of ten million files would take too much memory, so their hashes are compared first.
    constexpr std::hash<std::string> hash;
    std::vector<std::size_t> hashes;
    files.for_each([&](const TaskValues&, const std::string& file) { hashes.push_back(hash(file)); });
    std::ranges::sort(hashes);
    if (std::ranges::adjacent_find(hashes) == hashes.end()) return;
    std::map<std::string, TaskValues> writers;
    files.for_each([&](const TaskValues& task, const std::string& file) {
        if (std::ranges::equal_range(hashes, hash(file)).size() == 1) return;
        const auto [writer, is_first] = writers.try_emplace(file, task);
        if (is_first) return;
        refuse("{} and {} would both write {}, and one would overwrite the other: {}",
               describe_task(job, writer->second), describe_task(job, task), quote(file),
               writer->second.name == task.name
                   ? "the same values come twice, so remove one, or put {#} in the name"
                   : "put what tells them apart into the name, or {#} for the task's index");
    });
}

}  // namespace htcgrid
