// A grid job is what the clients of the grid protocols get in place of a job number: a resource with a key
// and a lifetime.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gram_adapter/language/progress.hpp"
#include "gram_adapter/store/credentials.hpp"
#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/store/submit.hpp"

namespace htcgrid::store {

enum class GridJobId : std::int64_t {};

enum class GridProtocol { ws_gram, gram5, arc };

struct GridJob {
    GridJobId id{};
    std::string key;
    std::string owner;
    std::string subject;
    // Exactly one of the next four members is set.
    std::optional<JobId> job;
    std::optional<std::string> unmet;  ///< What the job asked for that the protocol cannot provide.
    std::optional<Progress> outcome;   ///< The result of a job that has been purged, or had nothing to run.
    std::vector<GridJob> subjobs;
    std::optional<Timestamp> ends_at;

    GridProtocol protocol = GridProtocol::ws_gram;
    /// The job is held until its commit, and is destroyed if `ends_at` comes first.
    bool awaits_commit = false;
    std::optional<Stream> lost_stream;  ///< A stream that could not be sent to the client.
    std::optional<std::string> loss;    ///< Why that stream could not be sent.
    std::optional<CredentialId> own_credential;
    std::optional<std::string> sealed_proxy;  ///< The proxy of `own_credential`.

    [[nodiscard]] bool has_subjobs() const { return !job && !unmet && !outcome; }
    /// Returns its own job, or the jobs of its subjobs.
    [[nodiscard]] std::vector<JobId> jobs() const;
};

/// A grid job to be submitted. With no job, nothing unmet and no subjobs, it is done from the start.
struct NewGridJob {
    std::string key;
    std::string description;
    std::optional<JobDescription> job;
    std::optional<std::string> unmet;
    std::vector<NewGridJob> subjobs;
    std::vector<CredentialUse> credentials;
    /// If set, the subjobs start together. Each has one task and an allocation of its own.
    std::optional<GangOptions> coupling;
};

struct GridSubmission {
    auth::Caller caller;  ///< The caller's default account will own the job.
    NewGridJob job;
    std::optional<std::string> client_id;  ///< Submissions with the same id are one job.
    std::optional<Timestamp> ends_at;
    SubmitSettings submit_settings;
    GridProtocol protocol = GridProtocol::ws_gram;
    bool awaits_commit = false;
};

[[nodiscard]] std::optional<GridJob> find_by_client_id(db::Connection& connection, const auth::Caller& caller,
                                                       const std::string& client_id);

/// Stores the grid job, its subjobs and whatever `also_add` adds in one transaction. If the client id is
/// taken, it stores and returns nothing.
[[nodiscard]] std::optional<GridJob> submit_grid_job(
    Database& database, GridSubmission submission,
    const std::function<void(Ledger&, const GridJob&)>& also_add);

/// Throws an Error of kind `not_found` unless the grid job is the caller's.
[[nodiscard]] GridJob find_grid_job(db::Connection& connection, const auth::Caller& caller,
                                    const std::string& key, GridProtocol protocol);

/// Returns those of the grid jobs that exist, without checking their owners.
[[nodiscard]] std::vector<GridJob> read_grid_jobs(db::Connection& connection, std::span<const GridJobId> ids);
[[nodiscard]] std::string read_description(db::Connection& connection, GridJobId id);
[[nodiscard]] std::vector<Progress> read_progress(db::Connection& connection, std::span<const GridJob> jobs);

void release(Database& database, const GridJob& job);
/// Releases a job that awaits its commit. Returns false if it is too late.
[[nodiscard]] bool commit(Database& database, const GridJob& job);
/// Cancels the tasks that have not ended, except the clean-up.
void cancel(Database& database, const GridJob& job);
/// Cancels the grid job and invalidates its key. The job's record stays until it is purged.
void destroy(Database& database, const GridJob& job);
/// Call this before a job is purged. Its grid job counts as destroyed, but keeps the outcome for its
/// subscribers and its multijob.
void save_outcome(Ledger& ledger, JobId job);
void end_grid_job_at(Database& database, GridJobId id, std::optional<Timestamp> time);
void postpone_commit(db::Connection& connection, GridJobId id, Duration delay);

/// Sets the proxy for this job's tasks and for calling its clients, in place of any earlier one. It is
/// deleted once the job has ended and the clients have been notified.
void set_own_credential(Ledger& ledger, const GridJob& job, const SealedProxy& proxy);

/// Ends the jobs, subscriptions and credentials whose time has come, and says when the next one's will.
[[nodiscard]] std::optional<Duration> reap_resources(Database& database);

/// The reaper runs this often, so a termination time that is sooner must be announced.
inline constexpr std::chrono::seconds reaping_interval{60};
void announce_termination(const Database& database, std::optional<Timestamp> time);

}  // namespace htcgrid::store

template <>
struct htcgrid::Names<htcgrid::store::GridProtocol> {
    static constexpr std::array words{"ws-gram", "gram5", "arc"};
};
