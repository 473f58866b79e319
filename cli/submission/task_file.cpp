#include "cli/submission/task_file.hpp"

#include <fcntl.h>

#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::cli {
namespace {

std::string read_task_text(const std::string& path, const std::string& source) {
    const Fd file = path == "-" ? Fd{::dup(STDIN_FILENO)} : open_file(path, O_RDONLY);
    const std::string content = read_up_to(file.get(), limits::request_bytes + 1, path);
    if (std::ssize(content) > limits::request_bytes)
        fail(ErrorKind::too_large, "{} is larger than the limit of {}", source,
             format_size(limits::request_bytes));
    return plain_text(content);
}

/// An input without a digest names a file here, which is to be sent with the job.
void send_named_inputs(Submission& submission, TaskSpec& task) {
    JobDescription& job = submission.job;
    Submission files{.job = {.directory = task_directory(job)}};
    std::vector<std::string> paths;
    for (const InputFile& input : task.inputs) {
        if (input.digest.empty()) paths.push_back(input.name);
    }
    if (paths.empty()) return;
    std::erase_if(task.inputs, [](const InputFile& input) { return input.digest.empty(); });
    add_inputs(files, paths);
    for (InputFile& input : files.job.inputs) {
        input.task = static_cast<TaskIndex>(job.tasks.size()) + 1;
        job.inputs.push_back(std::move(input));
    }
    std::ranges::move(files.input_sources, std::back_inserter(submission.input_sources));
}

void add_task(Submission& submission, TaskSpec task, bool is_local) {
    JobDescription& job = submission.job;
    if (task.directory && !task.directory->starts_with('/') && !task.directory->starts_with("~/"))
        task.directory = is_local ? fs::path{job.directory} / *task.directory
                                  : fs::path{relative_to_home(*task.directory)};
    send_named_inputs(submission, task);
    validate_task(job, task);
    job.tasks.push_back(std::move(task));
}

}  // namespace

void add_tasks_from_file(Submission& submission, const std::string& path, bool is_local) {
    const std::string source = path == "-" ? "standard input" : printable(path);
    const std::string text = read_task_text(path, source);
    if (trim(text).starts_with('[')) {
        const auto in_file = [&] { return source; };
        JobDescription listed = with_subject(
            in_file, [&] { return api::parse_request<JobDescription>(R"({"tasks":)" + text + "}"); });
        for (TaskSpec& task : listed.tasks) {
            with_subject([&] { return fmt::format("{}: task {}", source, submission.job.tasks.size() + 1); },
                         [&] { add_task(submission, std::move(task), is_local); });
        }
    } else {
        for (int number = 0; const std::string_view line : split(text, '\n')) {
            ++number;
            if (trim(line).empty() || trim(line).starts_with('#')) continue;
            with_subject(
                [&] { return fmt::format("{}:{}", source, number); },
                [&] {
                    if (!trim(line).starts_with('{') || !trim(line).ends_with('}'))
                        refuse(
                            R"(each line must hold one whole task in JSON, as in {{"command": ["echo", "hello"]}})");
                    add_task(submission, api::parse_task(line), is_local);
                });
        }
    }
    if (submission.job.tasks.empty()) refuse("{} has no tasks", source);
}

}  // namespace htcgrid::cli
