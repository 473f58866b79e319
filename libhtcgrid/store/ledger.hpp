// Every change of a task's state goes through a Ledger, inside one transaction. A change takes spans
// out of the table, decides, and puts them back. The ledger checks the state table, keeps the job's
// counts, writes the events, and carries the consequences on to dependent tasks.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <span>
#include <vector>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/db/hint.hpp"
#include "libhtcgrid/model/spans.hpp"

namespace htcgrid::store {

/// In the table `dependency`, the index that stands for a whole job.
inline constexpr TaskIndex whole_job = -1;
/// Likewise, for all tasks but the final one, and for the job that a task has unfolded into.
inline constexpr TaskIndex all_others = -2;
inline constexpr TaskIndex own_part = -3;

inline constexpr IndexRange every_index{.first = 0, .last = highest_index};

/// The tasks of a job that stand in one line: all, or those of one row of the table `lane`.
struct Lane {
    JobId job{};
    TaskIndex first = 0;
    TaskIndex last = highest_index;
    friend auto operator<=>(const Lane&, const Lane&) = default;
};

/// A locked row of the table `job`.
struct JobRow {
    JobId id{};
    std::string owner;
    TaskCounts counts;
    int claimed = 0;
    Budgets budgets;
    std::optional<int> max_failures;
    std::optional<int> max_running;
    bool has_details = false;
    bool has_edges = false;
    bool has_children = false;
    std::int64_t runs = 0;
    Duration run_time{};
    std::optional<TaskIndex> last_own_index;  ///< Only if it has stage tasks.
    bool has_credentials = false;
    bool has_steps = false;
    bool has_lanes = false;
    bool has_parts = false;
    int parked = 0;
    std::optional<TaskIndex> final_index;
    std::optional<int> result;
    std::optional<JobId> parent_job;
    std::optional<TaskIndex> parent_index;
    std::int64_t queue = 0;
    int priority = 0;
    std::int64_t turn = 0;

    [[nodiscard]] TaskState state() const { return job_state(counts, result); }
    [[nodiscard]] bool is_left_to_final() const {
        return final_index && parked == 0 && counts.total() - counts.ended() == 1;
    }

    // What this transaction has done to it.
    std::optional<TaskState> announced;  ///< Its state in its newest event.
    Gate gate = Gate::closed;            ///< As its children last saw it.
    bool is_dirty = false;
    bool is_news = false;
    bool was_served = false;
    bool has_new_starts = false;
    bool has_new_failures = false;
    /// The first stage, if it has any, to fail other than by its program's status.
    std::optional<Stage> new_fault;
    bool is_aborting = false;
    bool is_final_gate_open = false;
    bool has_told_of_end = false;  ///< The node that it is a part of.
};

class Ledger {
public:
    using Rule = std::function<Standing(const Standing&, Gate)>;

    explicit Ledger(db::Connection& connection) : connection_{connection} {}

    [[nodiscard]] db::Connection& connection() { return connection_; }
    [[nodiscard]] db::Hint& hint() { return hint_; }

    /// Locks those that exist, in order.
    void lock(std::vector<JobId> jobs);
    /// Passes over any that another transaction has locked.
    void lock_if_free(std::vector<JobId> jobs);
    /// Takes charge of a row that this transaction inserted.
    void adopt(JobRow job);
    [[nodiscard]] const JobRow* find(JobId job) const;
    /// A locked job, which will be written back.
    JobRow& edit(JobId job);
    /// Wakes those who watch the job.
    void touch(JobId job) { edit(job).is_news = true; }

    /// New tasks.
    void add(const TaskSpan& span);
    /// Puts tasks that were taken in state `from` into the table.
    void put(TaskState from, const TaskSpan& span);
    /// A claimed task began to run.
    void start(JobId job, TaskIndex index, int attempt);

    /// A launcher was given a task, or no longer has it. `run_time` is that of an attempt that has ended.
    void claim(JobId job, TaskIndex index);
    void unclaim(JobId job, TaskIndex index, std::optional<Duration> run_time);

    /// Takes up to so many ready tasks of each lane, lowest indices first.
    [[nodiscard]] std::map<Lane, std::vector<TaskSpan>> take_ready(std::map<Lane, int> wanted);

    // Apply a rule to tasks that no launcher has, and return how many changed state.
    std::int64_t revise(JobId job, std::initializer_list<TaskState> states, const Rule& rule,
                        std::optional<TaskIndex> spared = {});
    std::int64_t revise_tasks(JobId job, std::vector<TaskIndex> indices, const Rule& rule);

    /// Sets or withdraws the wish on claimed tasks, and returns how many that affects.
    std::int64_t wish(JobId job, const IndexRange& indices, std::optional<Wish> wish);

    /// Locks the jobs that these tasks have unfolded into.
    std::vector<JobId> lock_parts(JobId job, const IndexRange& indices, bool ended_too = false);
    /// A node has begun (1) or ceased (-1) to run as a part.
    void park(JobId job, TaskIndex index, int change);
    /// Lets a node go on that waits for that part. With none, its pause is over or its plan is refused.
    void end_part(JobId job, TaskIndex index, std::optional<JobId> part, int result,
                  const std::string& problem = "");

    /// Carries out all consequences and writes everything. More changes may follow.
    void settle();
    /// Likewise, but it may leave the writing for later. Returns the jobs whose rows are then out of date.
    [[nodiscard]] std::vector<const JobRow*> settle_lazily();

private:
    struct GateChange {
        JobId job;
        IndexRange indices;
        Gate gate;
        bool is_passed_on = false;  ///< Its children within the job have been revised already.
    };

    struct LaneChange {
        JobId job;
        TaskIndex index;
        int live = 0;
        int claimed = 0;
        std::optional<Duration> run_time;
        int parked = 0;
    };

    void lock_with(const sql::Query& query, std::vector<JobId> jobs);
    void count(JobRow& job, const TaskSpan& span, Gate gate_before);
    std::int64_t apply(const Rule& rule, const TaskSpan& span, Gate gate);
    /// Out of those that are yet to be written, if no ready task of the job lies in the table.
    bool take_unwritten(JobId job, std::vector<TaskSpan>& taken);
    void order_events();
    void write_spans();
    void write_jobs();
    void write_lanes();
    std::vector<std::pair<TaskSpan, Gate>> take_around(JobId job, std::span<const TaskIndex> indices);

    // In consequences.cpp.
    void draw_consequences();
    bool enforce_failure_limits();
    void stop_early(JobId job, std::optional<TaskIndex> spared);
    bool lift_holds_after_faults();
    bool move_gates();
    bool move_final_gates();
    bool tell_of_ended_parts();
    void revise_descendants(JobId job, std::span<const TaskIndex> roots);

    db::Connection& connection_;
    std::map<JobId, JobRow> jobs_;
    std::vector<TaskSpan> spans_;
    std::vector<TaskSpan> starts_;
    std::vector<TaskSpan> moves_;
    std::vector<TaskSpan> events_;
    std::vector<GateChange> gate_changes_;
    std::vector<LaneChange> lane_changes_;
    db::Hint hint_;
};

void read_counts(db::Row& row, TaskCounts& counts);

}  // namespace htcgrid::store
