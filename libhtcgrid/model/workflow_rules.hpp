// The rules by which one task's result affects the other tasks of its job: aborts, the final task, child jobs
// and gates. The ledger reads the rows, asks here, and writes the answer.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/model/states.hpp"

namespace htcgrid {

/// What a task asks for when an attempt ends.
enum class NextStep {
    usual,
    no_retry,
    abort,            ///< The task is not retried, and the job's other tasks are cancelled.
    wait,             ///< The task runs again after its child job has ended, or after a pause.
    keep_job_result,  ///< The final task has succeeded, and the other tasks decide the job's result.
};

struct Outcome {
    std::optional<Reason> reason{};  ///< It is absent for a success.
    NextStep next_step = NextStep::usual;
    int abort_result = 0;
};

/// What the rules need to know of the task's job.
struct JobRules {
    RetryBudgets budgets{};
    std::optional<TaskIndex> final_index{};
    std::optional<int>
        result{};  ///< An abort or the final task has set this, and it decides the job's state.
};

struct OutcomeEffect {
    TaskLifecycle task;
    std::optional<int> job_result;
    bool aborts_job = false;
    /// Whether the task has used the result of its child job. After an interruption it is given it again.
    bool consumes_child_result = false;
};

[[nodiscard]] OutcomeEffect after_outcome(TaskIndex index, const TaskLifecycle& task, const Outcome& outcome,
                                          std::optional<PendingAction> pending, const JobRules& job);

/// Applies a task's exit rules. `status` is its exit status or minus its signal, and is absent if it had
/// neither.
[[nodiscard]] Outcome apply_exit_rules(const ExitRules& rules, std::optional<int> status,
                                       bool has_retries_left);

/// Whether the final task may start. The counts include it, and it is taken to be unfinished.
[[nodiscard]] bool is_final_task_due(const TaskCounts& counts, int active_children, bool is_open);

/// The result that a task is given when its child job has ended in this state.
[[nodiscard]] int result_of_child_job(TaskState state, std::optional<int> own_result);

/// An edge within a job, with the gate that is stored for it.
struct GatedEdge {
    Edge edge;
    Gate gate = Gate::closed;
    bool is_lenient = false;  ///< Whether the gate opens when the parent has ended, with or without success.
};

struct RevisedTask {
    TaskIndex index = 0;
    TaskState from = TaskState::waiting;
    TaskLifecycle task;
};

/// Carries changed gates down to every descendant, parents first. `tasks` has the children of all the edges,
/// and `job_gate` is what the job's own parents allow.
[[nodiscard]] std::vector<RevisedTask> propagate_gates(std::span<const GatedEdge> edges,
                                                       std::map<TaskIndex, TaskLifecycle> tasks,
                                                       Gate job_gate);

/// What an earlier run of a child job has left, by the names of its tasks.
struct EarlierRun {
    std::map<std::string, std::optional<std::string>> done;  ///< With their versions, where those are known.
    std::map<std::string, JobId> child_jobs;
};

/// Marks the tasks that were done as to be skipped, except the final task, those that have changed, and the
/// descendants of any that will run. Returns the earlier child jobs that the tasks may resume in their turn.
std::map<TaskIndex, JobId> resume_from(const EarlierRun& earlier, JobDescription& job);

}  // namespace htcgrid
