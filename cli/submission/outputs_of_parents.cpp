#include "cli/submission/outputs_of_parents.hpp"

#include <algorithm>
#include <map>

#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/awaited_outputs.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid::cli {
namespace {

/// Adds the outputs that the target's tasks have yet to make, and then those that they have made and nobody
/// has fetched. In that order, a task that ends meanwhile is not missed.
void add_unfetched(api::Gateway& gateway, const JobStatus& job, const Target& target,
                   AwaitedOutputs& outputs) {
    const std::string maker = describe({job.id});
    const bool may_make_more =
        !has_ended(job.state) && (job.workflow || !job.work.value_or(Work{}).outputs.empty());
    for (std::optional<TaskIndex> next = target.index.value_or(0); may_make_more && next;) {
        const int limit = target.index ? 1 : limits::page_rows;
        const TaskPage page = gateway.tasks(job.id, {.from = *next, .limit = limit, .with_work = true});
        for (const TaskStatus& task : page.tasks) {
            if (task.state == TaskState::done || !task.work) continue;
            for (const std::string& name : task.work->outputs) outputs.add(name, maker);
        }
        next = target.index ? std::nullopt : page.next;
    }
    if (job.has_output_files == false) return;
    for (api::FileList page = gateway.output_files(target, {}, true); !page.files.empty();
         page = gateway.output_files(target, page.files.back(), true)) {
        for (const api::OutputFile& file : page.files) outputs.add(file.name, maker);
    }
}

/// Tasks that run elsewhere cannot see the files here.
std::optional<AwaitedOutputs::Output> find_old_file(const AwaitedOutputs& outputs,
                                                    const Submission& submission) {
    if (!submission.runs_here) return std::nullopt;
    for (AwaitedOutputs::Output& output : outputs.all()) {
        std::error_code ignored;
        const bool is_empty_directory =
            fs::is_directory(output.path, ignored) && fs::is_empty(output.path, ignored);
        if (fs::exists(output.path, ignored) && !is_empty_directory) return std::move(output);
    }
    return std::nullopt;
}

bool has_job_with_key(api::Gateway& gateway, const std::string& key) {
    bool is_found = false;
    for_each_job(gateway, std::nullopt, false, [&](const JobStatus& job) {
        is_found = job.key == key;
        return !is_found;
    });
    return is_found;
}

/// A submission that is repeated with its key starts no task.
bool is_repeated(api::Gateway& gateway, const JobDescription& job) {
    return !job.key.empty() && has_job_with_key(gateway, job.key);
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

void check_outputs_of_parents(api::Gateway& gateway, const Submission& submission) {
    const JobDescription& job = submission.job;
    const bool are_own_in_scratch = !job.tasks.empty() && std::ranges::all_of(job.tasks, uses_scratch);
    if (job.hold || are_all_in_scratch(job) || are_own_in_scratch) return;
    std::map<JobId, std::vector<Target>> parents;
    for (const JobId id : job.after_each) parents[id].push_back({id});
    for (const auto* const targets : {&job.after, &job.after_any}) {
        for (const Target& target : *targets) parents[target.job].push_back(target);
    }
    for (const auto& [id, targets] : parents) {
        const JobStatus parent = gateway.status_with_work(id);
        AwaitedOutputs outputs{parent.work.value_or(Work{}).directory};
        for (const Target& target : targets) add_unfetched(gateway, parent, target, outputs);
        if (outputs.empty() || is_repeated(gateway, job)) continue;
        check_none_is_named(outputs, job, id);
        if (const auto old = find_old_file(outputs, submission)) {
            refuse(
                "{0} is older than the output of job {1} that will replace it, and the new job could read "
                "it: run "
                "'htcgrid wait {1}' first, or remove it if the new job does not need it",
                quote(old->name), number(id));
        }
        note(fmt::format(
            "htcgrid: the new job will not see the outputs of job {}, unless they are fetched first",
            number(id)));
    }
}

void check_outputs_within(api::Gateway& gateway, const Submission& submission) {
    const AwaitedOutputs outputs = outputs_awaited_within(submission.job);
    if (outputs.empty()) return;
    if (const auto old = find_old_file(outputs, submission); old && !is_repeated(gateway, submission.job)) {
        refuse(
            "{} is replaced by the output of {} only after the job has ended, so a task that waits for it "
            "could "
            "read the old file: remove that file, or pass it through a directory that both tasks can see, "
            "without 'outputs'",
            quote(old->name), old->maker);
    }
    note(fmt::format(
        "htcgrid: later tasks will not see the outputs of {}, which come back only after the job has ended",
        outputs.all().front().maker));
}

}  // namespace htcgrid::cli
