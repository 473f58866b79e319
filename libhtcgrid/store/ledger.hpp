// Every change of a task's state goes through a Ledger, inside one transaction. A change takes spans
// out of the table, decides, and puts them back. The ledger checks the state table, keeps the job's
// counts, writes the events, and carries the consequences on to dependent tasks.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/db/hint.hpp"
#include "libhtcgrid/model/audit.hpp"
#include "libhtcgrid/model/spans.hpp"
#include "libhtcgrid/model/workflow_rules.hpp"

namespace htcgrid::store {

/// In the table `dependency`, the index that stands for a whole job.
inline constexpr TaskIndex whole_job = -1;
/// These parent indices stand for all tasks except the final task, and for the waiting task's child job.
inline constexpr TaskIndex all_others = -2;
inline constexpr TaskIndex own_child_job = -3;

inline constexpr IndexRange every_index{.first = 0, .last = highest_index};

/// The tasks of a job that queue together: those of one row of the table `task_group`, or with the number 0
/// all of them.
struct TaskGroupId {
    JobId job{};
    int number = 0;
    friend auto operator<=>(const TaskGroupId&, const TaskGroupId&) = default;
};

/// A locked row of the table `job`.
struct JobRow {
    JobId id{};
    std::string owner;
    TaskCounts counts;
    int claimed = 0;
    bool has_retries = false;
    RetryBudgets budgets;
    std::optional<int> max_failures;
    std::optional<int> max_running;
    bool has_details = false;
    /// Whether some of its tasks wait for others or for a child job, and so need spans of their own.
    bool has_edges = false;
    bool has_dependents = false;
    std::int64_t runs = 0;
    Duration run_time{};
    std::optional<TaskIndex> last_own_index;  ///< This is set only if the job has stage tasks.
    bool has_credentials = false;
    bool has_additions = false;
    bool has_task_groups = false;
    bool has_child_jobs = false;
    int active_children = 0;
    std::optional<TaskIndex> final_index;
    std::optional<int> result;
    std::optional<JobId> parent_job;
    std::optional<TaskIndex> parent_index;
    std::int64_t queue = 0;
    int priority = 0;
    std::int64_t turn = 0;
    Openness openness = Openness::closed;
    bool has_parameters = false;
    bool has_revisions = false;
    bool has_mail = false;
    /// A new job's row is inserted with all its tasks counted as ready, since most then need no update. This
    /// is that count, until the row is first written back.
    std::optional<std::int64_t> inserted_as_ready;

    [[nodiscard]] TaskState state() const {
        return job_state(with_child_jobs_running(counts, active_children), result, openness);
    }
    [[nodiscard]] bool has_only_final_task_left() const {
        return final_index && is_final_task_due(counts, active_children, is_open(openness));
    }

    // The members below track what this transaction has done to the job.
    std::optional<TaskState> announced;  ///< The job's state in its newest event.
    Gate gate = Gate::closed;            ///< The gate as the job's dependents last saw it.
    bool is_dirty = false;
    bool has_visible_change = false;
    bool was_served = false;
    bool has_new_starts = false;
    bool has_new_failures = false;
    /// The first stage to fail for a reason other than the program's exit status. Only staged jobs have one.
    std::optional<Stage> new_fault;
    bool is_aborting = false;
    bool is_final_gate_open = false;
    bool has_reported_end = false;  ///< Whether the task that waits for this child job knows of its end.
    bool has_ended_record = false;  ///< Whether its record for accounting says that it has ended.
};

class Ledger {
public:
    using Rule = std::function<TaskLifecycle(const TaskLifecycle&, Gate)>;

    Ledger(db::Connection& connection, const Requester& requester)
        : connection_{connection}, requester_{requester} {}

    [[nodiscard]] db::Connection& connection() { return connection_; }
    [[nodiscard]] db::Hint& hint() { return hint_; }
    [[nodiscard]] const Requester& requester() const { return requester_; }

    /// The event goes into the audit log with the commit.
    void audit(AuditEvent event) { audit_events_.push_back(std::move(event)); }
    [[nodiscard]] std::span<const AuditEvent> audit_events() const { return audit_events_; }

    /// Locks those of the jobs that exist, in order of id. It also waits for whatever else was requested.
    void lock(std::vector<JobId> jobs);
    /// Like `lock`, but `find` and `edit` know the jobs only once the next statement has been answered.
    void request_lock(std::vector<JobId> jobs);
    /// Like `lock`, but skips any job that another transaction has locked.
    void lock_if_free(std::vector<JobId> jobs);
    /// Takes charge of a row that this transaction inserted.
    void adopt(JobRow job);
    [[nodiscard]] const JobRow* find(JobId job) const;
    /// Returns a locked job's row, and marks it to be written back.
    JobRow& edit(JobId job);
    /// Wakes those who watch the job.
    void touch(JobId job) { edit(job).has_visible_change = true; }

    /// Adds new tasks.
    void add(const TaskSpan& span);
    /// Puts tasks that were taken out in state `from` back into the table.
    void put(TaskState from, const TaskSpan& span);
    /// Records that tasks which were taken out in that state will come back in another task group.
    void regroup(const TaskSpan& before, int group);
    /// Records that a claimed task began to run.
    void start(JobId job, TaskIndex index, int attempt);

    /// These record that a launcher was given a task, or no longer has it. `run_time` is that of an attempt
    /// that has ended.
    void claim(const TaskGroupId& group);
    void unclaim(const TaskGroupId& group, std::optional<Duration> run_time);

    /// Takes up to the wanted number of ready tasks from each task group, lowest indices first.
    [[nodiscard]] std::map<TaskGroupId, std::vector<TaskSpan>> take_ready(std::map<TaskGroupId, int> wanted);

    // These apply a rule to unclaimed tasks, and return how many changed their state or their group.
    std::int64_t revise(JobId job, std::initializer_list<TaskState> states, const Rule& rule,
                        std::optional<TaskIndex> spared = {}, const IndexRange& within = every_index);
    std::int64_t revise_tasks(JobId job, std::vector<TaskIndex> indices, const Rule& rule);

    /// Sets or withdraws the pending action of claimed tasks, and returns how many that affects.
    std::int64_t set_pending_action(JobId job, const IndexRange& indices,
                                    std::optional<PendingAction> pending_action);

    /// Locks and returns the child jobs of these tasks.
    std::vector<JobId> lock_child_jobs(JobId job, const IndexRange& indices, bool ended_too = false);
    /// Records that a task has begun (1) or ceased (-1) to wait for a child job.
    void count_active_child(const TaskGroupId& group, int change);
    /// Wakes the task that waits for `child`. With no `child`, the task's pause is over or its child job
    /// was refused.
    void end_child_job(JobId job, TaskIndex index, std::optional<JobId> child, int result,
                       const std::string& problem = "");

    /// Cancels some more of the tasks that a failure has yet to reach. Returns whether any job had such
    /// tasks.
    bool spread_some_failures();

    /// Applies all consequences and writes everything. More changes may follow.
    void flush();
    /// Like `flush`, but it may leave the writing for later. Returns the jobs whose rows are then out of
    /// date.
    [[nodiscard]] std::vector<const JobRow*> flush_lazily();
    [[nodiscard]] bool has_written_jobs() const { return has_written_jobs_; }

private:
    struct GateChange {
        JobId job;
        IndexRange indices;
        Gate gate;
        bool is_passed_on = false;  ///< Its children within the job have been revised already.
    };

    struct TaskGroupChange {
        std::int64_t live = 0;  ///< Ready or running tasks.
        int claimed = 0;
        int active_children = 0;
        std::int64_t runs = 0;
        Duration run_time{};
        bool was_served = false;
    };

    void request_lock_with(const sql::Query& query, std::vector<JobId> jobs);
    void count(JobRow& job, const TaskSpan& span, Gate gate_before);
    std::int64_t apply(const Rule& rule, const TaskSpan& span, Gate gate);
    /// Takes the job's ready spans from those not yet written, provided that the table has none of its ready
    /// tasks.
    bool take_unwritten(JobId job, std::vector<TaskSpan>& taken);
    void order_events();
    void write_spans();
    void write_jobs();
    void write_job_records();
    void write_task_groups();
    std::vector<std::pair<TaskSpan, Gate>> take_around(JobId job, std::span<const TaskIndex> indices);

    // These are defined in consequences.cpp.
    void apply_consequences();
    bool enforce_failure_limits();
    void stop_early(JobId job, std::optional<TaskIndex> spared);
    bool lift_holds_after_faults();
    bool move_gates();
    bool move_final_gates();
    bool report_ended_child_jobs();
    void revise_descendants(JobId job, std::span<const TaskIndex> roots, bool may_leave_some);
    void leave_unrevised(JobId job, std::span<const TaskIndex> indices);

    db::Connection& connection_;
    const Requester& requester_;
    std::vector<AuditEvent> audit_events_;
    std::map<JobId, JobRow> jobs_;
    std::set<JobId> requested_locks_;  ///< The jobs whose rows have yet to arrive.
    /// For a job in which a failure has spread as far as one transaction lets it, the tasks that it has
    /// reached.
    std::map<JobId, std::vector<TaskIndex>> reached_by_failure_;
    std::vector<TaskSpan> spans_;
    std::vector<TaskSpan> starts_;
    std::vector<TaskSpan> moves_;
    std::vector<TaskSpan> events_;
    std::vector<GateChange> gate_changes_;
    std::map<TaskGroupId, TaskGroupChange> task_group_changes_;
    db::Hint hint_;
    bool has_written_jobs_ = false;
};

void read_counts(db::Row& row, TaskCounts& counts);

}  // namespace htcgrid::store
