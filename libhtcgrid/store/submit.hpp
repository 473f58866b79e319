#pragma once

#include <string>

#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/resume.hpp"
#include "libhtcgrid/store/admission.hpp"
#include "libhtcgrid/store/database.hpp"
#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::store {

/// The gateway's settings that apply to a submission.
struct SubmitSettings {
    int max_losses = 0;
    std::optional<std::int64_t> max_queued_tasks;  ///< The limit on one owner's unfinished tasks.
};

/// Stores the whole job durably, or nothing. Refuses one that is malformed or could never run. `on_created`
/// runs in the transaction that creates it.
api::Submitted submit(Database& database, const std::string& owner, const JobDescription& job,
                      const SubmitSettings& settings, const std::function<void(JobId)>& on_created = {});

/// Submits a job that runs one brief task in a small partition of its own at that batch site.
[[nodiscard]] JobId submit_trial(Database& database, const std::string& owner,
                                 const api::TrialRequest& request, const SubmitSettings& settings);

/// What a job is created with, beside its description.
struct JobOrigin {
    std::string fingerprint{};       ///< See keys.hpp.
    std::optional<Target> parent{};  ///< The task whose child job this is.
    std::vector<ReusedResult> reused{};
};

/// Creates a job with its tasks, within a larger transaction. The job has been validated, and then admitted
/// before the transaction began. Returns nothing if its key is taken.
[[nodiscard]] std::optional<JobId> add_job(Ledger& ledger, const JobDescription& job, Admitted admitted,
                                           const SubmitSettings& settings, const JobOrigin& origin = {});

/// A job that a task submits within a user's own batch job runs there too, unless it names a site.
void keep_in_allocation(db::Connection& connection, const std::string& owner, JobDescription& job);

}  // namespace htcgrid::store
