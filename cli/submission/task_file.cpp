#include "cli/submission/task_file.hpp"

#include <map>

#include "cli/submission/line_file.hpp"
#include "cli/submission/task_json.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::cli {
namespace {

/// An input without a digest names a file here, which is to be sent with the job.
void send_named_inputs(Submission& submission, std::span<const InputFile> common, TaskSpec& task) {
    JobDescription& job = submission.job;
    Submission files{.job = {.directory = task_directory(job)}};
    std::vector<std::string> paths;
    for (const InputFile& input : task.inputs) {
        if (input.digest.empty()) paths.push_back(input.name);
    }
    if (paths.empty()) return;
    std::erase_if(task.inputs, [](const InputFile& input) { return input.digest.empty(); });
    add_inputs(files, paths);
    for (std::size_t i = 0; i < files.job.inputs.size(); ++i) {
        InputFile& input = files.job.inputs[i];
        if (std::ranges::count(common, input.name, &InputFile::name) > 0) continue;
        input.task = static_cast<TaskIndex>(job.tasks.size()) + 1;
        job.inputs.push_back(std::move(input));
        submission.input_sources.push_back(std::move(files.input_sources[i]));
    }
}

/// Inputs are copied at submission, so a task would get the file as it was before its parent had run.
void check_no_input_is_an_output(std::span<const WrittenTask> tasks) {
    const auto normal = [](const std::string& path) { return (fs::path{path} / "").lexically_normal(); };
    std::map<fs::path, const WrittenTask*> makers;
    for (const WrittenTask& task : tasks) {
        for (const std::string& output : task.spec.outputs) makers[normal(output)] = &task;
    }
    for (const WrittenTask& task : tasks) {
        for (const InputFile& input : task.spec.inputs) {
            const auto maker = makers.find(normal(input.name));
            if (maker == makers.end() || maker->second == &task) continue;
            refuse("{}: the input {} is an output of another task ({}), but inputs are copied at submission",
                   task.place, quote(input.name), maker->second->place,
                   Remedy{"pass the file through a directory that both tasks can see, without 'inputs' and "
                          "'outputs'"});
        }
    }
}

/// A task in a scratch directory needs its program and its standard input there, if their paths are relative.
void add_implied_inputs(const JobDescription& job, bool has_common_inputs, TaskSpec& task) {
    if (!uses_scratch(task) && job.outputs.empty() && !has_common_inputs) return;
    if (task.directory)
        refuse("with inputs or outputs a task runs in a scratch directory, so it takes no 'directory'");
    const std::vector<std::string>& command =
        task.command.empty() && task.shell.empty() ? job.command : task.command;
    const bool has_path = !command.empty() && command.front().find('/') != std::string::npos;
    for (const std::string& path :
         {has_path ? command.front() : "", task.stdin_path.value_or(job.stdin_path)}) {
        const auto index = static_cast<TaskIndex>(job.tasks.size() + 1);
        const Placeholders placeholders{.set = PlaceholderSet::all, .replace = job.replace};
        if (stays_inside(path))
            task.inputs.push_back({placeholders.fill(path, {index, std::to_string(index)})});
    }
}

/// `common` are the inputs that all the job's tasks get.
void add_task(Submission& submission, std::span<const InputFile> common, TaskSpec task, bool is_local) {
    JobDescription& job = submission.job;
    add_implied_inputs(job, !common.empty(), task);
    if (task.directory && !task.directory->starts_with('/') && !task.directory->starts_with("~/"))
        task.directory = is_local ? fs::path{job.directory} / *task.directory
                                  : fs::path{relative_to_home(*task.directory)};
    if (is_local) anchor_container(task.container, job.directory);
    send_named_inputs(submission, common, task);
    validate_task(job, task);
    job.tasks.push_back(std::move(task));
}

}  // namespace

void add_tasks_from_file(Submission& submission, const std::string& path, bool is_local) {
    const std::string source = name_of_source(path);
    std::vector<WrittenTask> tasks = parse_written_tasks(plain_text(read_source(path)), source);
    if (tasks.empty()) refuse("{} has no tasks", source);
    check_no_input_is_an_output(tasks);
    const std::vector<InputFile> common = submission.job.inputs;
    for (WrittenTask& task : tasks)
        with_subject([&] { return task.place; },
                     [&] { add_task(submission, common, std::move(task.spec), is_local); });
}

}  // namespace htcgrid::cli
