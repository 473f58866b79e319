#pragma once

#include <set>
#include <string>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/store/database.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/launcher.pb.h"

namespace htcgrid::store {

/// The gateway's settings that apply to a submission.
struct SubmitSettings {
    int max_losses = 0;
    std::optional<std::int64_t> max_queued_tasks;  ///< The limit on one owner's unfinished tasks.
};

/// Stores the whole job durably, or nothing. Refuses one that is malformed or could never run.
api::Submitted submit(Database& database, const std::string& owner, const JobDescription& job,
                      const SubmitSettings& settings);

/// Submits a job that runs one brief task in a small partition of its own at that batch site.
[[nodiscard]] JobId submit_trial(Database& database, const std::string& owner,
                                 const api::TrialRequest& request, const SubmitSettings& settings);

// Below are the two steps of `submit`, for adding a valid job within a larger transaction.

struct Admitted {
    Demand demand;
    std::optional<std::int64_t> queue;  ///< This is absent if the job is to have a queue of its own.
    /// Where each site has the program, if that is from the catalogue.
    std::vector<wire::Installation> installations;
};

/// Call this before the transaction. Refuses a job that could never run.
[[nodiscard]] Admitted admit_job(db::Connection& connection, const std::string& owner,
                                 const JobDescription& job);
/// Returns the job's queue, and first creates it if the job is to have its own and has none yet.
std::int64_t ensure_queue(db::Connection& connection, Admitted& admitted);
/// Returns nothing if the job's key is taken.
[[nodiscard]] std::optional<JobId> add_job(Ledger& ledger, const JobDescription& job,
                                           const Admitted& admitted, const SubmitSettings& settings,
                                           const std::string& fingerprint = {});

// Below are the pieces of those steps, for jobs whose tasks differ.

/// Runs `prepare`, and then `add` in a transaction. `add` returns nothing if the key is taken. The job that
/// has the key is then returned instead, unless its work does not match `fingerprint`.
api::Submitted submit_once(Database& database, const std::string& owner, const JobDescription& job,
                           const std::string& fingerprint, const std::function<void()>& prepare,
                           const std::function<std::optional<JobId>(Ledger&)>& add);
/// `row` supplies the columns that the description does not. Returns nothing if the key is taken.
[[nodiscard]] std::optional<JobId> add_job_row(Ledger& ledger, const JobDescription& job, Admitted admitted,
                                               const SubmitSettings& settings, JobRow row,
                                               const wire::Command& command, const std::string& fingerprint);

/// Writes tasks' details in batches.
class DetailWriter {
public:
    DetailWriter(db::Connection& connection, JobId job) : connection_{connection}, job_{job} {}
    /// Only the node of a DAG has a `version`.
    void add(TaskIndex index, const wire::TaskDetail& detail, const std::string& version = {});
    void flush();

private:
    struct Detail {
        TaskIndex index;
        std::string bytes;
        std::string version;
    };

    db::Connection& connection_;
    JobId job_;
    std::vector<Detail> batch_;
    std::int64_t bytes_ = 0;
};

void attach_files(Ledger& ledger, JobId id, const std::set<std::string_view>& digests);
/// Adds the job's tasks and their dependencies.
void add_tasks(Ledger& ledger, JobId id, const JobDescription& job);

}  // namespace htcgrid::store
