#include "cli/submission/outputs_of_parents.hpp"

#include <algorithm>
#include <set>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/model/awaited_outputs.hpp"
#include "libhtcgrid/model/task_names.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid::cli {
namespace {

/// Returns the outputs as the job names them, and as its first tasks do, with their placeholders filled in.
std::vector<std::string> names_of_outputs(api::Gateway& gateway, const JobStatus& job) {
    constexpr int first_tasks = 100;
    std::vector<std::string> names = job.work.value_or(Work{}).outputs;
    if (names.empty() && !job.workflow) return names;
    for (const TaskStatus& task : gateway.tasks(job.id, {.limit = first_tasks, .with_work = true}).tasks)
        std::ranges::copy(task.work.value_or(Work{}).outputs, std::back_inserter(names));
    return names;
}

void check_none_is_named(AwaitedOutputs& outputs, const JobDescription& job, JobId parent) {
    const auto check = [&](TaskSpec task) {
        const auto output = outputs.named_by(with_program_of(job, std::move(task)));
        if (!output) return;
        refuse(
            "{} is an output of {}, and comes back only when it is fetched: run 'htcgrid wait {}' first, or "
            "submit with --hold",
            quote(output->name), output->maker, number(parent));
    };
    if (job.tasks.empty()) check({});
    for (const TaskSpec& task : job.tasks) check(task);
    for (const std::string& command : job.commands) check({.shell = command});
}

}  // namespace

void check_outputs_of_parents(api::Gateway& gateway, const JobDescription& job) {
    if (job.hold || are_all_in_scratch(job)) return;
    std::set<JobId> parents{job.after_each.begin(), job.after_each.end()};
    for (const auto* const targets : {&job.after, &job.after_any}) {
        for (const Target& target : *targets) parents.insert(target.job);
    }
    for (const JobId id : parents) {
        const JobStatus parent = gateway.status_with_work(id);
        const std::vector<std::string> names = names_of_outputs(gateway, parent);
        if (names.empty() || (has_ended(parent.state) && !api::has_unfetched_files(gateway, {id}))) continue;
        AwaitedOutputs outputs{parent.work.value_or(Work{}).directory};
        for (const std::string& name : names) outputs.add(name, describe({id}));
        check_none_is_named(outputs, job, id);
        note(fmt::format(
            "htcgrid: the new job will not see the outputs of job {}, unless they are fetched first",
            number(id)));
    }
}

void note_outputs_within(const JobDescription& job) {
    if (are_all_in_scratch(job)) return;
    std::set<std::string_view> makers;
    for (const TaskSpec& task : job.tasks) {
        if (!task.outputs.empty()) makers.insert(task.name);
    }
    for (std::size_t position = 0; !makers.empty() && position < job.tasks.size(); ++position) {
        const TaskSpec& task = job.tasks[position];
        const auto parent =
            std::ranges::find_if(task.after, [&](const std::string& name) { return makers.contains(name); });
        if (parent == task.after.end() || uses_scratch(task)) continue;
        note(fmt::format(
            "htcgrid: {} will not see the outputs of {}, which come back only after the job has ended",
            describe_task(job, position), quote(*parent)));
        return;
    }
}

}  // namespace htcgrid::cli
