#include "server/store/description.hpp"

#include <array>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/work.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/gangs.sql.hpp"
#include "schemas/resume.sql.hpp"
#include "schemas/summary.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr int most_described_tasks = 200;

/// Returns what a file of tasks could not say of the task, or nothing if it can say all.
std::optional<std::string> inexpressible_part_of(const TaskSpec& task, const Work& work) {
    if (task.skip == true) return "it was skipped, and has no command";
    if (task.builtin == true || (task.wrapper && !task.wrapper->bypass_if_unchanged))
        return "it is run by one of htcgrid's own programs, as a node with scripts or a child job is";
    if (!work.command_label.empty()) return "it is " + work.command_label;
    if (task.inline_input || task.stdin_digest) return "its input was sent with the job";
    if (!task.url_inputs.empty() || !task.url_outputs.empty()) return "it copies files by URL";
    return std::nullopt;
}

TaskSpec describe_task(const StoredTask& stored, TaskSpec task, const Work& work) {
    task.command = work.command;
    task.shell = work.shell;
    task.resources = difference({}, work.resources);
    task.wrapper.reset();
    // The umask and the limits came from the submitter's shell, as the inherited variables did.
    task.umask.reset();
    task.soft_limits.clear();
    if (uses_scratch(task)) task.directory.reset();
    if (!task.inputs.empty()) task.scratch.reset();
    for (InputFile& input : task.inputs) input.task.reset();
    if (task.clean_environment == true) return task;
    for (const std::string& name : stored.shared->given_variables) {
        const auto variable = stored.shared->environment.find(name);
        if (variable != stored.shared->environment.end()) task.environment.insert(*variable);
    }
    return task;
}

/// Adds the task's priority, retries and sites, which the store keeps in columns of their own. The stored
/// sites are only those that have the architecture that the job has asked for.
void add_scheduling(db::Connection& connection, const Target& target, TaskSpec& task) {
    const db::Rows rows = connection.run(sql::read_task_scheduling, target.job, target.index);
    db::Row row = rows.front();
    const auto unless_zero = [](int value) { return value == 0 ? std::nullopt : std::optional{value}; };
    task.priority = unless_zero(row.next<int>());
    task.retries = unless_zero(row.next<int>());
    if (auto sites = row.next<std::string>(); !sites.empty()) task.site = std::move(sites);
}

std::vector<std::string> settings_left_out(db::Connection& connection, const JobStatus& job,
                                           const SharedSpec& shared) {
    std::optional<int> max_running;
    std::optional<int> max_failures;
    bool has_throttles = false;
    bool has_mail = false;
    bool has_parent_jobs = false;
    bool runs_once = false;
    connection.run(sql::read_whole_job_settings, job.id)
        .front()
        .read(max_running, max_failures, has_throttles, has_mail, has_parent_jobs, runs_once);
    std::vector<std::string> settings;
    if (shared.environment.size() > shared.given_variables.size())
        settings.emplace_back("the variables and limits of the shell that submitted it, such as PATH");
    if (!job.project.empty()) settings.push_back("--project " + job.project);
    if (max_running) settings.push_back(fmt::format("--max-running {}", *max_running));
    if (max_failures) settings.push_back(fmt::format("--max-failures {}", *max_failures));
    if (has_throttles) settings.emplace_back("its limits on the running tasks of a category");
    if (has_mail) settings.emplace_back("--mail");
    if (has_parent_jobs) settings.emplace_back("its wait for other jobs");
    if (runs_once) settings.emplace_back("its rule that an interrupted task does not run again");
    return settings;
}

void check_can_be_described(db::Connection& connection, const JobStatus& job) {
    if (job.counts.total() > most_described_tasks)
        fail(ErrorKind::too_large, "job {} has {}, and at most {} can be edited", number(job.id),
             count_of(job.counts.total(), "task"), most_described_tasks);
    if (!connection.run(sql::find_gang_of_job, job.id).empty())
        refuse("job {} cannot be edited, because its programs must start together", number(job.id));
    bool has_edges = false;
    std::optional<TaskIndex> final_index;
    connection.run(sql::read_final_task, job.id).front().read(has_edges, final_index);
    if (final_index) refuse("job {} cannot be edited, because it has a final node", number(job.id));
}

}  // namespace

DescribedJob describe_job(db::Connection& connection, const std::string& owner, JobId job) {
    DescribedJob described;
    connection.read_consistently([&] {
        const JobStatus status = job_status(connection, owner, job);
        check_can_be_described(connection, status);
        const SharedSpec shared = read_shared_spec(connection, {job}, true);
        if (!shared.programs.empty())
            refuse("job {} cannot be edited, because its program is from the sites' catalogues", number(job));
        described = {.name = status.name,
                     .directory = shared.defaults.directory.value_or(""),
                     .left_out = settings_left_out(connection, status, shared)};
        const std::vector<TaskStatus> tasks =
            read_tasks(connection, job, {.limit = most_described_tasks, .with_work = true}).tasks;
        TaskReader reader{connection, job};
        for (const TaskStatus& task : tasks) {
            const StoredTask stored = reader.read(std::array{task.index}).front();
            const TaskSpec spec = reader.resolved(stored);
            const Work work = task.work.value_or(Work{});
            if (const auto obstacle = inexpressible_part_of(spec, work))
                refuse("{} cannot be edited, because {}", describe({job, task.index}), *obstacle);
            // The task's program can see its index, and would do other work under another index.
            if (task.index != std::ssize(described.tasks) + 1)
                refuse(
                    "job {} cannot be edited, because a copy would number its tasks 1, 2, 3 and so on, and "
                    "they have other indices",
                    number(job));
            TaskSpec& copy = described.tasks.emplace_back(describe_task(stored, spec, work));
            const bool has_name = status.workflow && task.line && task.parameters.empty();
            copy.name = has_name ? task.line.value_or("") : fmt::format("task{}", task.index);
            add_scheduling(connection, {job, task.index}, copy);
        }
        for (db::Row row : connection.run(sql::read_edges_within_job, job)) {
            const std::string& parent = described.tasks.at(row.next<TaskIndex>() - 1).name;
            described.tasks.at(row.next<TaskIndex>() - 1).after.push_back(parent);
        }
    });
    return described;
}

}  // namespace htcgrid::store
