#pragma once

#include <functional>
#include <map>

#include <htcgrid/client.hpp>

#include "libhtcgrid/model/revision.hpp"
#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::store {

/// Makes the changes of an update or a retry, within the transaction that has locked the job.
class TaskChanger {
public:
    /// Throws if the changes do not suit the tasks in that range which `is_taken` picks. It changes the job's
    /// limit on running tasks at once.
    TaskChanger(Ledger& ledger, JobId job, const IndexRange& indices, const TaskUpdate& request,
                const std::function<bool(const TaskLifecycle&)>& is_taken);

    /// Returns the task in the group that has the changes.
    [[nodiscard]] TaskLifecycle changed(TaskLifecycle task);
    /// Has the job's status show the changes, after they have been made to all its tasks.
    void show_as_the_jobs_own();

private:
    Ledger& ledger_;
    JobId job_;
    std::optional<Revision> revision_;
    std::map<int, int> new_groups_;
};

}  // namespace htcgrid::store
