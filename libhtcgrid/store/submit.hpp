#pragma once

#include <set>
#include <string>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/store/database.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/launcher.pb.h"

namespace htcgrid::store {

/// What the gateway's settings say of a submission.
struct Terms {
    int max_losses = 0;
    std::optional<std::int64_t> max_queued_tasks;  ///< Of one owner.
};

/// Stores the whole job durably, or nothing. Refuses one that is malformed or could never run.
api::Submitted submit(Database& database, const std::string& owner, const JobDescription& job,
                      const Terms& terms);

/// A job that runs one brief task in a small partition of its own at that batch site.
[[nodiscard]] JobId submit_trial(Database& database, const std::string& owner,
                                 const api::TrialRequest& request, const Terms& terms);

// The two steps of `submit`, for a valid job that is part of a larger transaction.

struct Admitted {
    Demand demand;
    std::optional<std::int64_t> queue;              ///< Absent if it is to have one of its own.
    std::vector<wire::Installation> installations;  ///< Of a program from the catalogue.
};

/// Belongs before the transaction. Refuses a job that could never run.
[[nodiscard]] Admitted admit_job(db::Connection& connection, const std::string& owner,
                                 const JobDescription& job);
/// Makes its queue, if it is to have one of its own and has none yet.
std::int64_t ensure_queue(db::Connection& connection, Admitted& admitted);
/// Nothing if its key is taken.
[[nodiscard]] std::optional<JobId> add_job(Ledger& ledger, const JobDescription& job,
                                           const Admitted& admitted, const Terms& terms,
                                           const std::string& fingerprint = {});

// The parts of those, for a job with a plan.

/// Runs `add`, which returns nothing if the key is taken, in a transaction. A job that has the key comes back
/// in its place, unless it is other work than `fingerprint` stands for. `prepare` comes before the
/// transaction.
api::Submitted submit_once(Database& database, const std::string& owner, const JobDescription& job,
                           const std::string& fingerprint, const std::function<void()>& prepare,
                           const std::function<std::optional<JobId>(Ledger&)>& add);
/// `row` has what the description does not show. Nothing if its key is taken.
[[nodiscard]] std::optional<JobId> add_job_row(Ledger& ledger, const JobDescription& job, Admitted admitted,
                                               const Terms& terms, JobRow row, const wire::Command& command,
                                               const std::string& fingerprint);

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
/// With their dependencies.
void add_tasks(Ledger& ledger, JobId id, const JobDescription& job);

}  // namespace htcgrid::store
