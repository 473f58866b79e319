#include "libhtcgrid/store/description.hpp"

#include <array>
#include <map>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/work.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/resume.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr int most_described_tasks = 200;

/// Returns what a file of tasks could not say of the task, or null if it can say all.
const char* inexpressible_part_of(const TaskSpec& task, const Work& work) {
    if (task.skip == true) return "it was skipped, and has no command";
    if (task.builtin == true || (task.wrapper && !task.wrapper->bypass_if_unchanged))
        return "it is run by one of htcgrid's own programs, as a node with scripts or a child job is";
    if (is_batch_script(work)) return "it is a batch script";
    if (task.inline_input || task.stdin_digest) return "its input was sent with the job";
    if (!task.url_inputs.empty() || !task.url_outputs.empty()) return "it copies files by URL";
    return nullptr;
}

DescribedTask describe_task(const StoredTask& stored, const TaskSpec& task, const Work& work) {
    DescribedTask described{.command = work.command,
                            .shell = work.shell,
                            .resources = work.resources,
                            .site = task.site.value_or(""),
                            .environment = task.environment,
                            .directory = uses_scratch(task) ? "" : work.directory,
                            .stdin_path = work.stdin_path,
                            .stdout_path = work.stdout_path,
                            .stderr_path = work.stderr_path,
                            .inputs = task.inputs,
                            .outputs = task.outputs,
                            .container = task.container};
    for (InputFile& input : described.inputs) input.task.reset();
    if (task.clean_environment == true) return described;
    for (const std::string& name : stored.shared->given_variables) {
        const auto variable = stored.shared->environment.find(name);
        if (variable != stored.shared->environment.end()) described.environment.insert(*variable);
    }
    return described;
}

}  // namespace

DescribedJob describe_job(db::Connection& connection, const std::string& owner, JobId job) {
    DescribedJob described;
    connection.read_consistently([&] {
        const JobStatus status = job_status(connection, owner, job);
        if (status.counts.total() > most_described_tasks)
            fail(ErrorKind::too_large, "job {} has {}, and at most {} can be edited", number(job),
                 count_of(status.counts.total(), "task"), most_described_tasks);
        described = {
            status.name, read_shared_spec(connection, {job}, true).defaults.directory.value_or(""), {}};
        const std::vector<TaskStatus> tasks =
            read_tasks(connection, job, {.limit = most_described_tasks, .with_work = true}).tasks;
        TaskReader reader{connection, job};
        std::map<TaskIndex, std::size_t> positions;
        for (const TaskStatus& task : tasks) {
            const StoredTask stored = reader.read(std::array{task.index}).front();
            const TaskSpec spec = reader.resolved(stored);
            const Work work = task.work.value_or(Work{});
            if (const char* const obstacle = inexpressible_part_of(spec, work))
                refuse("{} cannot be edited, because {}", describe({job, task.index}), obstacle);
            positions[task.index] = described.tasks.size();
            const bool has_name = status.workflow && task.line && task.parameters.empty();
            described.tasks.emplace_back(describe_task(stored, spec, work)).name =
                has_name ? task.line.value_or("") : fmt::format("task{}", task.index);
        }
        for (db::Row row : connection.run(sql::read_edges_within_job, job)) {
            const std::string& parent = described.tasks[positions.at(row.next<TaskIndex>())].name;
            described.tasks[positions.at(row.next<TaskIndex>())].after.push_back(parent);
        }
    });
    return described;
}

}  // namespace htcgrid::store
