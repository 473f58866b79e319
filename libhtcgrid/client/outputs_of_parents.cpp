#include "libhtcgrid/client/outputs_of_parents.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/model/awaited_outputs.hpp"
#include "libhtcgrid/model/task_names.hpp"

namespace htcgrid::api {
namespace {

using TaskFilter = std::function<bool(const TaskStatus&)>;

bool may_have_unfetched_outputs(Gateway& gateway, const JobStatus& job) {
    if (has_ended(job.state)) return job.has_output_files != false && has_unfetched_files(gateway, {job.id});
    return job.workflow || job.open || !job.work.value_or(Work{}).outputs.empty();
}

/// Adds the outputs that the target's tasks have yet to make, or that nobody has fetched. The tasks are read
/// before the files, so that a task which ends meanwhile is not missed.
void add_unfetched(Gateway& gateway, const Target& target, const TaskFilter& is_awaited,
                   AwaitedOutputs& outputs) {
    const std::string maker = describe({target.job});
    std::map<TaskIndex, std::vector<std::string>> of_done_tasks;
    for (std::optional<TaskIndex> next = target.index.value_or(0); next;) {
        const int limit = target.index ? 1 : limits::page_rows;
        const TaskPage page = gateway.tasks(target.job, {.from = *next, .limit = limit, .with_work = true});
        for (const TaskStatus& task : page.tasks) {
            if (!is_awaited(task)) continue;
            std::vector<std::string> names = task.work.value_or(Work{}).outputs;
            if (task.state == TaskState::done) {
                of_done_tasks[task.index] = std::move(names);
                continue;
            }
            for (const std::string& name : names) outputs.add(name, maker);
        }
        next = target.index ? std::nullopt : page.next;
    }
    for (FileList page = gateway.output_files(target, {}, true); !page.files.empty();
         page = gateway.output_files(target, page.files.back(), true)) {
        for (const OutputFile& file : page.files) {
            const auto task = of_done_tasks.find(file.index);
            if (task == of_done_tasks.end()) continue;
            // The task may have named the file's directory, or no output at all.
            outputs.add(file.name, maker);
            for (const std::string& name : std::exchange(task->second, {})) outputs.add(name, maker);
        }
    }
}

AwaitedOutputs unfetched_outputs(Gateway& gateway, const JobStatus& job, std::span<const Target> targets,
                                 const TaskFilter& is_awaited, const OutputReaders& readers) {
    constexpr std::int64_t many_tasks = 50'000;
    AwaitedOutputs outputs{job.work.value_or(Work{}).directory};
    if (!may_have_unfetched_outputs(gateway, job)) return outputs;
    for (const Target& target : targets) {
        if (!target.index && job.counts.total() > many_tasks)
            readers.on_warning(fmt::format("looking through the outputs of the {} of job {}",
                                           count_of(job.counts.total(), "task"), number(job.id)));
        add_unfetched(gateway, target, is_awaited, outputs);
    }
    return outputs;
}

/// Tasks that run elsewhere cannot see the files here.
std::optional<AwaitedOutputs::Output> find_old_file(const AwaitedOutputs& outputs,
                                                    const OutputReaders& readers) {
    for (AwaitedOutputs::Output& output : outputs.all()) {
        std::error_code ignored;
        const bool is_empty_directory =
            fs::is_directory(output.path, ignored) && fs::is_empty(output.path, ignored);
        if (output.path.starts_with('/') && fs::exists(output.path, ignored) && !is_empty_directory)
            return readers.runs_here() ? std::optional{std::move(output)} : std::nullopt;
    }
    return std::nullopt;
}

/// A parent may have been purged since a submission that is now repeated. Otherwise the gateway refuses it.
std::optional<JobStatus> find_job(Gateway& gateway, JobId job) {
    try {
        return gateway.status_with_work(job);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
        return std::nullopt;
    }
}

bool has_job_with_key(Gateway& gateway, const std::string& key) {
    bool is_found = false;
    for_each_job(gateway, std::nullopt, false, [&](const JobStatus& job) {
        is_found = job.key == key;
        return !is_found;
    });
    return is_found;
}

/// A submission that is repeated with its key starts no task.
bool is_repeated(Gateway& gateway, const JobDescription& job) {
    return !job.key.empty() && has_job_with_key(gateway, job.key);
}

/// Returns the job's tasks that may read old files. One stands for all those that have the job's command.
std::vector<TaskSpec> tasks_that_may_read(const JobDescription& job) {
    if (job.hold || are_all_in_scratch(job)) return {};
    std::vector<TaskSpec> tasks = job.tasks;
    for (const std::string& command : job.commands) tasks.push_back({.shell = command});
    if (tasks.empty()) tasks.emplace_back();
    for (TaskSpec& task : tasks) task = with_program_of(job, std::move(task));
    std::erase_if(tasks, std::not_fn(may_read_old_files));
    return tasks;
}

void check_tasks(std::span<const TaskSpec> tasks, AwaitedOutputs& outputs, const OutputReaders& readers,
                 const std::string& how_to_fetch) {
    for (const TaskSpec& task : tasks) {
        if (const auto output = outputs.named_by(task))
            refuse("{} is an output of {}, and comes back only when it is fetched", quote(output->name),
                   output->maker, Remedy{"{}, or submit with --hold", how_to_fetch});
    }
    if (const auto old = find_old_file(outputs, readers))
        refuse("{} could be read in place of the output of {}, which has yet to be fetched", quote(old->name),
               old->maker, Remedy{"{}, or remove it if they do not need it", how_to_fetch});
    readers.on_warning(
        fmt::format("the new tasks will not see the outputs of {}, unless they are fetched first",
                    outputs.all().front().maker));
}

}  // namespace

void check_outputs_of_parents(Gateway& gateway, const OutputReaders& readers) {
    const JobDescription& job = readers.job;
    std::map<JobId, std::vector<Target>> parents;
    for (const JobId id : job.after_each) parents[id].push_back({id});
    for (const auto* const targets : {&job.after, &job.after_any}) {
        for (const Target& target : *targets) parents[target.job].push_back(target);
    }
    if (parents.empty()) return;
    const std::vector<TaskSpec> tasks = tasks_that_may_read(job);
    if (tasks.empty()) return;
    std::vector<JobId> to_visit;
    std::ranges::copy(std::views::keys(parents), std::back_inserter(to_visit));
    while (!to_visit.empty()) {
        const std::optional<JobStatus> found = find_job(gateway, to_visit.back());
        to_visit.pop_back();
        if (!found) continue;
        const JobStatus& parent = *found;
        AwaitedOutputs outputs = unfetched_outputs(
            gateway, parent, parents.at(parent.id), [](const TaskStatus&) { return true; }, readers);
        if (!outputs.empty() && !is_repeated(gateway, job))
            check_tasks(tasks, outputs, readers,
                        fmt::format("run 'htcgrid wait {}' first", number(parent.id)));
        // A parent in a scratch directory has not been through this check for its own parents.
        if (!parent.work || (parent.work->inputs.empty() && parent.work->outputs.empty())) continue;
        for (const JobId earlier : gateway.parents(parent.id)) {
            std::vector<Target>& targets = parents[earlier];
            if (std::ranges::any_of(targets, [](const Target& target) { return !target.index; })) continue;
            targets = {Target{earlier}};
            to_visit.push_back(earlier);
        }
    }
}

void check_outputs_of_earlier_tasks(Gateway& gateway, const OutputReaders& readers, JobId job) {
    const EarlierTasks names = assumed_earlier_tasks(readers.job);
    if (names.empty()) return;
    const std::vector<TaskSpec> tasks = tasks_that_may_read(readers.job);
    if (tasks.empty()) return;
    const auto is_named = [&](const TaskStatus& task) { return task.line && names.contains(*task.line); };
    AwaitedOutputs outputs =
        unfetched_outputs(gateway, gateway.status_with_work(job), std::array{Target{job}}, is_named, readers);
    if (outputs.empty()) return;
    check_tasks(tasks, outputs, readers,
                fmt::format("run 'htcgrid fetch {}' once it has been made", number(job)));
}

void check_outputs_within(Gateway& gateway, const OutputReaders& readers) {
    const AwaitedOutputs outputs = outputs_awaited_within(readers.job);
    if (outputs.empty()) return;
    // A resumed job finds the outputs of the earlier one, and keeps them unless their tasks have changed.
    const auto old = readers.job.resume ? std::nullopt : find_old_file(outputs, readers);
    if (old && !is_repeated(gateway, readers.job)) {
        refuse(
            "{} is replaced by the output of {} only after the job has ended, so a task that waits for it "
            "could read the old file",
            quote(old->name), old->maker,
            Remedy{"remove that file, or pass it through a directory that both tasks can see, without "
                   "'outputs'"});
    }
    readers.on_warning(fmt::format(
        "later tasks will not see the outputs of {}, which come back only after the job has ended",
        outputs.all().front().maker));
}

}  // namespace htcgrid::api
