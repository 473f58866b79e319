// Decides where the tasks of a submission are to wait, before its transaction begins.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/model/task_groups.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/store/drains.hpp"

namespace htcgrid::store {

struct AdmittedGroup {
    TaskGroup group;
    Demand demand;
    std::optional<std::int64_t> queue{};  ///< This is absent until a queue of the group's own has been made.
    bool is_rounded = false;              ///< Whether its queue asks for more memory or time than it does.
};

struct Admitted {
    std::vector<AdmittedGroup> groups;
    std::vector<std::size_t> group_of{};  ///< This is as in Grouping.
    std::vector<SiteProgram> programs{};  ///< Where each site has the program, if that is from the catalogue.
    GatewayPolicy policy{};

    /// The group with the most tasks, which stands for the job.
    [[nodiscard]] const AdmittedGroup& largest() const;
};

/// Refuses a job with a task that could never run. The job must be valid.
[[nodiscard]] Admitted admit_job(db::Connection& connection, const std::string& owner,
                                 const JobDescription& job);

/// Makes the queues of the groups that are to have their own. This belongs in the transaction.
void add_own_queues(db::Connection& connection, Admitted& admitted);

}  // namespace htcgrid::store
