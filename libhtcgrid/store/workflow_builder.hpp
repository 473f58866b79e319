// Jobs whose tasks differ: the nodes of a workflow, the components of a coupled job, and the shards of a
// farm.
#pragma once

#include "libhtcgrid/store/submit.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::store {

/// What an earlier run of a workflow has left, by the names of its nodes.
struct Rescue {
    std::map<std::string, std::optional<std::string>> done;  ///< With their versions, where those are known.
    std::map<std::string, JobId> last_child_jobs;
};

class WorkflowBuilder {
public:
    /// Refuses a job that is malformed.
    WorkflowBuilder(JobDescription job, const std::string& spec);

    [[nodiscard]] const JobDescription& description() const { return job_; }
    [[nodiscard]] bool resumes() const { return spec_.resumes(); }

    /// It is empty without a key.
    [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }

    /// The nodes that are done will run nothing, but for the final one, those that have changed, and the
    /// descendants of any that will run.
    void resume(const Rescue& rescue);

    /// Call this before the transaction. Refuses a job with a task that could never run.
    void admit(db::Connection& connection, const std::string& owner);
    /// Returns nothing if the key is taken. With `node`, the job is that DAG node's child job.
    [[nodiscard]] std::optional<JobId> add(Ledger& ledger, SubmitSettings settings,
                                           std::optional<Target> node = {}) const;

private:
    struct AdmittedTaskGroup {
        IndexRange indices;
        Admitted admitted;
        int priority = 0;
        std::optional<int> max_running;
    };

    void check_tasks();
    void check_task_groups();
    void check_coupling() const;
    [[nodiscard]] bool has_steps() const { return spec_.tasks(0).has_step(); }
    void add_details(Ledger& ledger, JobId id) const;
    void add_task_groups(db::Connection& connection, JobId id,
                         std::span<const AdmittedTaskGroup> groups) const;

    JobDescription job_;
    wire::Plan spec_;
    std::string fingerprint_;
    Admitted admitted_;
    std::vector<AdmittedTaskGroup> task_groups_;
    std::map<TaskIndex, JobId> last_child_jobs_;
};

/// Stores the whole job durably, or nothing.
api::Submitted submit_workflow(Database& database, const std::string& owner, api::WorkflowSubmission request,
                               const SubmitSettings& settings);

}  // namespace htcgrid::store
