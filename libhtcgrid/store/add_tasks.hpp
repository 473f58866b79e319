// The one operation that adds tasks to a job. A submission creates the job and then calls this, and so does
// every later addition.
#pragma once

#include "libhtcgrid/model/task_names.hpp"
#include "libhtcgrid/store/admission.hpp"
#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::store {

/// A row of the table `dependency`, without the child's job.
struct Dependency {
    JobId parent_job{};
    TaskIndex parent = 0;
    TaskIndex child = 0;
    Gate gate = Gate::closed;
    bool is_lenient = false;
    bool needs_failure = false;
};

/// Where new tasks go in their job.
struct TaskPlacement {
    JobId job{};
    TaskIndex offset = 0;            ///< This is added to the indices that the description gives.
    std::vector<int> group_numbers;  ///< There is one for each admitted group.
    Gate job_gate = Gate::open;      ///< What the job's own parents allow.
    EarlierTasks earlier{};
    std::vector<Dependency> outer_edges{};  ///< The edges into single tasks from other jobs.
    std::vector<TaskIndex> reused{};        ///< The tasks that are done from the start, in order.
};

/// What the job's row must say for such tasks.
struct TaskFeatures {
    bool has_details = false;
    bool has_retries = false;
    bool has_own_programs = false;
    bool is_workflow = false;  ///< Whether some have names, programs or outputs of their own.
    bool may_grow = false;     ///< Whether some may move to another group, for more memory or time.
};

[[nodiscard]] TaskFeatures features_of(const JobDescription& tasks);

/// The SharedSpec of these tasks, with the resources that they were admitted with.
[[nodiscard]] SharedSpec admitted_shared_spec(const JobDescription& tasks, const Admitted& admitted);

/// The tasks would fit their owner's quota once some others have ended.
class QuotaFull : public Error {
public:
    using Error::Error;
};

/// Counts the tasks towards their owner's quota. It comes before any job is locked.
void check_quota(db::Connection& connection, const std::string& owner, const JobDescription& tasks,
                 std::optional<std::int64_t> limit, bool is_child_job = false);

/// Stores the tasks' own descriptions, and notes which uploaded files they use. This can take long, and it
/// needs no lock on any other job.
void describe_tasks(Ledger& ledger, const TaskPlacement& place, const JobDescription& tasks,
                    const Admitted& admitted);

/// Puts the tasks into the task table, with the edges that lead to them.
void add_tasks(Ledger& ledger, const TaskPlacement& place, const JobDescription& tasks,
               const Admitted& admitted);

void add_dependencies(db::Connection& connection, JobId child_job, std::span<const Dependency> dependencies);

}  // namespace htcgrid::store
