// The commands for jobs that take more tasks: submit --into, and close.
#include <algorithm>

#include "cli/commands/job_commands.hpp"
#include "cli/commands/submit_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "cli/submission/environment.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/outputs_of_parents.hpp"
#include "libhtcgrid/client/own_job.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid::cli {
namespace {

void check_no_job_options(const SubmitOptions& options) {
    for (const char* const option :
         {"--open", "--file", "--project", "--race", "--after", "--after-any", "--after-each", "--resume",
          "--mail", "--max-failures", "--program", "--arch"}) {
        if (options.given.contains(option))
            refuse("{} is for a whole job, so it cannot go with --into", option);
    }
    if (options.job.max_running)
        refuse("a limit on running tasks is for a whole job, so it cannot go with --into");
}

/// An option that restates the usual default must still override the job's value.
void keep_restated_defaults(TaskSpec& defaults, const SubmitOptions& options) {
    const JobDescription& given = options.job;
    defaults.resources = given_resources(options);
    if (options.given.contains("--priority")) defaults.priority = given.priority;
    if (options.given.contains("--retries")) defaults.retries = given.retries;
    if (options.clean_environment) defaults.clean_environment = true;
}

NewTasks as_new_tasks(JobDescription job, const SubmitOptions& options) {
    NewTasks tasks{.defaults = defaults_of(job),
                   .array = std::move(job.array),
                   .lines = std::move(job.lines),
                   .commands = std::move(job.commands),
                   .tasks = std::move(job.tasks),
                   .hold = job.hold,
                   .key = job.key,
                   .inherited = std::move(job.inherited),
                   .parameters = std::move(job.parameters),
                   .replace = job.replace,
                   .varying_resources = job.varying_resources,
                   .sources = std::move(job.sources)};
    tasks.defaults.name = job.name;
    tasks.defaults.inputs = std::move(job.inputs);
    keep_restated_defaults(tasks.defaults, options);
    if (options.is_into_own_job)
        std::erase_if(tasks.inherited, [changed = changed_within_task()](const std::string& name) {
            return changed.contains(name);
        });
    return tasks;
}

}  // namespace

int submit_into(SubmitOptions options) {
    check_no_job_options(options);
    api::Gateway gateway = api::Gateway::from_environment();
    const Target target = resolve_target(gateway, options.into.value_or(""));
    if (target.index) refuse("--into takes a job, and {} is a task", to_string(target));
    options.is_into_own_job = api::is_own_job(target.job);
    Submission submission = submission_from_options(options, gateway);
    submission.has_sources = options.job.key.empty();  // Without a key, an addition has no use for them.
    if (!submission.is_dry_run) complete_submission(gateway, submission, options);
    // A task's credential lets it add to its job, but not read the job.
    if (!submission.is_dry_run && !options.is_into_own_job)
        api::check_outputs_of_earlier_tasks(gateway, output_readers_of(submission), target.job);
    NewTasks tasks = as_new_tasks(std::move(submission.job), options);
    if (submission.is_dry_run) {
        print_line(api::to_json(tasks));
        return exit_success;
    }
    const api::AddedTasks added = gateway.add_tasks(target.job, std::move(tasks));
    if (!added.created && !options.job.key.empty())
        note(fmt::format("htcgrid: key {} belongs to tasks that the job has, so no new ones are added",
                         quote(options.job.key)));
    const std::string last = added.last == added.first ? "" : fmt::format("-{}", added.last);
    print_line(options.json ? api::to_json(added) : to_string(Target{added.id, added.first}) + last);
    return exit_success;
}

int close_jobs(const CloseCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    api::JobList list;
    for (const std::string& text : command.targets) {
        for (const Target& target : resolve_targets(gateway, text)) {
            if (target.index) refuse("close takes a job, and {} is a task", to_string(target));
            list.jobs.push_back(gateway.status(target.job));
        }
    }
    for (JobStatus& job : list.jobs) {
        gateway.act({job.id}, "close");
        if (!command.json)
            note(fmt::format("Job {} {}.", number(job.id), job.open ? "is closed" : "was not open"));
        job = gateway.status(job.id);
    }
    if (command.json) print_line(api::to_json(list));
    return exit_success;
}

}  // namespace htcgrid::cli
