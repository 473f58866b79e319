#include "libhtcgrid/model/workflow_rules.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "libhtcgrid/model/graph.hpp"
#include "libhtcgrid/model/node_version.hpp"

namespace htcgrid {

OutcomeEffect after_outcome(TaskIndex index, const TaskLifecycle& task, const Outcome& outcome,
                            std::optional<PendingAction> pending, const JobRules& job) {
    const auto [reason, next_step, abort_result] = outcome;
    if (!reason && next_step == NextStep::wait) return {after_suspension(task, pending), job.result};
    if (reason == Reason::launcher_lost || reason == Reason::launcher_stopped)
        return {after_attempt(task, reason, pending, job.budgets), job.result};

    TaskLifecycle judged = task;
    if (next_step == NextStep::no_retry || next_step == NextStep::abort) judged.retries = 0;
    OutcomeEffect effect{.task = after_attempt(judged, reason, pending, job.budgets),
                         .job_result = job.result,
                         .consumes_child_result = true};
    effect.task.retries = task.retries;  // They count again if the user retries the task.
    if (index == job.final_index) {
        const bool decides = effect.task.state == TaskState::done && next_step != NextStep::keep_job_result;
        if (decides || effect.task.state == TaskState::failed) effect.job_result = reason ? 1 : 0;
    } else if (next_step == NextStep::abort && !job.result) {
        effect.job_result = abort_result;
        effect.aborts_job = true;
    }
    return effect;
}

Outcome apply_exit_rules(const ExitRules& rules, std::optional<int> status, bool has_retries_left) {
    // This is below every signal, so it cannot be mistaken for a status of the task's own.
    constexpr int without_status = -1002;
    const int value = status.value_or(without_status);
    const bool is_last_attempt = !has_retries_left || value == rules.no_retry_on;
    if (value == rules.abort_on) return {.next_step = NextStep::abort, .abort_result = rules.abort_result};
    if (rules.abort_on_failure && value != 0 && is_last_attempt)
        return {.next_step = NextStep::abort, .abort_result = value};
    return {.next_step = value == rules.no_retry_on ? NextStep::no_retry : NextStep::usual};
}

bool is_final_task_due(const TaskCounts& counts, int active_children, bool is_open) {
    return !is_open && active_children == 0 && counts.total() - counts.ended() == 1;
}

int result_of_child_job(TaskState state, std::optional<int> own_result) {
    return own_result.value_or(state == TaskState::done ? 0 : 1);
}

std::vector<RevisedTask> propagate_gates(std::span<const GatedEdge> edges,
                                         std::map<TaskIndex, TaskLifecycle> tasks, Gate job_gate) {
    std::vector<Edge> plain_edges;
    std::unordered_map<TaskIndex, std::vector<const GatedEdge*>> edges_into;
    for (const GatedEdge& gated : edges) {
        plain_edges.push_back(gated.edge);
        edges_into[gated.edge.child].push_back(&gated);
    }
    std::vector<RevisedTask> revised;
    for (const TaskIndex index : topological_order(plain_edges)) {
        if (!edges_into.contains(index)) continue;
        Gate gate = job_gate;
        for (const GatedEdge* const gated : edges_into[index]) {
            const auto parent = tasks.find(gated->edge.parent);
            const Gate own = parent == tasks.end() ? gated->gate : gate_from_parent(parent->second.state);
            gate = std::max(gate, gated->is_lenient && own == Gate::broken ? Gate::open : own);
        }
        TaskLifecycle& task = tasks.at(index);
        const TaskState from = std::exchange(task, after_gate(task, gate)).state;
        revised.push_back({index, from, task});
    }
    return revised;
}

std::map<TaskIndex, JobId> resume_from(const EarlierRun& earlier, JobDescription& job) {
    const auto count = static_cast<TaskIndex>(job.tasks.size());
    std::vector<bool> is_kept(count + 1);
    for (TaskIndex index = 1; index <= count; ++index) {
        const TaskSpec& task = job.tasks[index - 1];
        const auto done = earlier.done.find(task.name);
        is_kept[index] = index != job.final_task && done != earlier.done.end() &&
                         done->second.value_or(task.version) == task.version;
    }
    clear_descendants(is_kept, job.edges);
    // What a task's child job has done so far may have come from a parent that will now run again.
    std::vector<bool> has_new_input(is_kept.size());
    for (const Edge& edge : job.edges)
        has_new_input[edge.child] = has_new_input[edge.child] || !is_kept[edge.parent];
    std::map<TaskIndex, JobId> child_jobs;
    for (TaskIndex index = 1; index <= count; ++index) {
        TaskSpec& task = job.tasks[index - 1];
        if (is_kept[index]) task = {.name = task.name, .skip = true, .version = task.version};
        const auto child = earlier.child_jobs.find(task.name);
        if (child != earlier.child_jobs.end() && !has_new_input[index]) child_jobs[index] = child->second;
    }
    std::erase_if(job.edges, [&](const Edge& edge) { return is_kept[edge.parent]; });
    return child_jobs;
}

}  // namespace htcgrid
