#include "libhtcgrid/store/task_changer.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/store/task_groups.hpp"
#include "schemas/status.sql.hpp"
#include "schemas/task_groups.sql.hpp"

namespace htcgrid::store {
namespace {

std::vector<TaskSpan> spans_to_change(db::Connection& connection, JobId job, const IndexRange& indices,
                                      const std::function<bool(const TaskLifecycle&)>& is_taken) {
    using enum TaskState;
    const auto most = static_cast<int>(std::min<std::int64_t>(size_of(indices), highest_index));
    std::vector<TaskSpan> taken;
    for (TaskSpan span : read_spans(connection, job, indices.first,
                                    std::array{held, waiting, ready, failed, cancelled}, most)) {
        const auto inside = clip(span.indices, indices.first, indices.last);
        if (!inside || !is_taken(span.lifecycle)) continue;
        span.indices = *inside;
        taken.push_back(span);
    }
    return taken;
}

/// Throws if the changes would not have their effect on that task. `first` is the first task that is changed.
void check_suits(JobId job, const StoredTask& task, const StoredTask& first, const TaskSpec& changes) {
    const std::string name = describe({job, task.values.index});
    if (task.own.wrapper || task.own.builtin == true)
        refuse(
            "{} takes its program and its resource request from a file, so only its priority and retries can "
            "be changed here",
            name, Remedy{"edit that file"});
    if (changes.directory && uses_scratch(combine(*task.shared, task.own)))
        refuse("{} runs in a scratch directory, so its directory cannot be changed", name);
    if (!changes_command(changes)) return;
    if (task.own.inline_input)
        refuse("{} has a piece of a larger input, so its command cannot be changed", name);
    const auto has_own_command = [](const StoredTask& one) {
        return !one.own.command.empty() || one.shared->in_arguments != one.shared->in_paths;
    };
    const bool is_alike = task.shared == first.shared && !has_own_command(task) && !has_own_command(first);
    if (task.values.index != first.values.index && !is_alike)
        refuse("{} and {} have commands of their own, so change the command of each task separately",
               describe({job, first.values.index}), name);
}

}  // namespace

TaskChanger::TaskChanger(Ledger& ledger, JobId job, const IndexRange& indices, const TaskUpdate& request,
                         const std::function<bool(const TaskLifecycle&)>& is_taken)
    : ledger_{ledger}, job_{job} {
    db::Connection& connection = ledger.connection();
    if (request.max_running) {
        if (request.max_running < 1 || indices != every_index)
            refuse("the limit on running tasks is for a whole job, and is at least 1");
        connection.run(sql::set_max_running, job, request.max_running);
        ledger.touch(job);
        ledger.hint().work = true;
    }
    if (is_absent(request.changes)) return;
    const std::vector<TaskSpan> spans = spans_to_change(connection, job, indices, is_taken);
    if (spans.empty()) return;
    TaskReader reader{connection, job};
    const StoredTask first = reader.read(std::array{spans.front().indices.first}).front();
    revision_ = make_revision(request.changes, *first.shared);
    const JobRow& row = *ledger.find(job);
    if (changes_process(request.changes) && (row.has_details || row.has_additions)) {
        reader.for_each_page(spans, [&](const std::vector<StoredTask>& tasks) {
            for (const StoredTask& task : tasks) check_suits(job, task, first, request.changes);
        });
    }
    ensure_task_groups(ledger, job);
    if (request.changes.retries > 0) connection.run(sql::set_has_retries, job);
}

TaskLifecycle TaskChanger::changed(TaskLifecycle task) {
    if (!revision_) return task;
    const auto [group, is_new] = new_groups_.try_emplace(task.group);
    if (is_new) group->second = revised_group(ledger_, {job_, task.group}, *revision_);
    task.group = group->second;
    task.retries = revision_->changes.retries.value_or(task.retries);
    return task;
}

void TaskChanger::show_as_the_jobs_own() {
    if (!revision_ || new_groups_.empty()) return;
    const TaskResources& asked = revision_->changes.resources;
    // Until its first update a job shows its first group.
    const int shown = ledger_.connection().run(sql::read_shown_group, job_).front().next<int>();
    ledger_.connection().run(sql::show_task_group, job_, changed({.group = std::max(shown, 1)}).group,
                             asked.memory, asked.time);
}

}  // namespace htcgrid::store
