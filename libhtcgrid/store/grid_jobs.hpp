// What a grid door gives its client in place of a job's number: a resource with a key and a lifetime.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/model/progress.hpp"
#include "libhtcgrid/store/credentials.hpp"
#include "libhtcgrid/store/submit.hpp"

namespace htcgrid::store {

enum class GridJobId : std::int64_t {};

enum class Door { ws_gram, gram5 };

struct GridJob {
    GridJobId id{};
    std::string key;
    std::string owner;
    std::string subject;
    // It has one of these four.
    std::optional<JobId> job;
    std::optional<std::string> unmet;  ///< What it asked for that the door cannot provide.
    std::optional<Progress> outcome;   ///< Of a job that has been purged, or that had nothing to run.
    std::vector<GridJob> parts;
    std::optional<Timestamp> ends_at;

    Door door = Door::ws_gram;
    bool awaits_commit = false;         ///< It is held until then, and destroyed if `ends_at` comes first.
    std::optional<Stream> lost_stream;  ///< One that could not be sent to its client.
    std::optional<std::string> loss;    ///< And why.
    std::optional<CredentialId> own_credential;
    std::optional<std::string> sealed_proxy;  ///< Of that.

    [[nodiscard]] bool has_parts() const { return !job && !unmet && !outcome; }
    /// Its own, or those of its parts.
    [[nodiscard]] std::vector<JobId> jobs() const;
};

/// With no job, nothing unmet and no parts, it is done from the start.
struct NewGridJob {
    std::string key;
    std::string description;
    std::optional<JobDescription> job;
    std::optional<std::string> unmet;
    std::vector<NewGridJob> parts;
    std::vector<CredentialUse> credentials;
    std::optional<Coupling>
        coupling;  ///< Its parts, each of one task with an allocation of its own, start together.
};

struct GridSubmission {
    identity::Caller caller;  ///< Its default account is to own the job.
    NewGridJob job;
    std::optional<std::string> client_id;  ///< Submissions with the same one are one job.
    std::optional<Timestamp> ends_at;
    Terms terms;
    Door door = Door::ws_gram;
    bool awaits_commit = false;
};

[[nodiscard]] std::optional<GridJob> find_by_client_id(db::Connection& connection,
                                                       const identity::Caller& caller,
                                                       const std::string& client_id);

/// Stores it with all its parts, and whatever `meanwhile` adds, or nothing. It also returns nothing if
/// the client id is taken.
[[nodiscard]] std::optional<GridJob> submit_grid_job(
    Database& database, const GridSubmission& submission,
    const std::function<void(Ledger&, const GridJob&)>& meanwhile);

/// Throws an Error of kind `not_found` unless it is the caller's.
[[nodiscard]] GridJob find_grid_job(db::Connection& connection, const identity::Caller& caller,
                                    const std::string& key, Door door);

/// Those that exist, whoever's they are.
[[nodiscard]] std::vector<GridJob> read_grid_jobs(db::Connection& connection, std::span<const GridJobId> ids);
[[nodiscard]] std::string read_description(db::Connection& connection, GridJobId id);
[[nodiscard]] std::vector<Progress> read_progress(db::Connection& connection, std::span<const GridJob> jobs);

void release(Database& database, const GridJob& job);
/// Releases a job that awaits its commit. False if it is too late.
[[nodiscard]] bool commit(Database& database, const GridJob& job);
/// Cancels what has not ended, but for the clean-up.
void cancel(Database& database, const GridJob& job);
/// Cancels it, and its key names nothing any more. The job's record stays until it is purged.
void destroy(Database& database, const GridJob& job);
/// Before a job is purged. Its grid job goes too, but its subscribers and its multijob still need to know.
void keep_outcome(Ledger& ledger, JobId job);
void end_grid_job_at(Database& database, GridJobId id, std::optional<Timestamp> time);
void put_off_commit(db::Connection& connection, GridJobId id, Duration delay);

/// The proxy is for this job's tasks and for calling its clients, in place of any earlier one. It is deleted
/// once the job has ended and they have been told.
void give_own_credential(Ledger& ledger, const GridJob& job, const SealedProxy& proxy);

/// Ends the jobs, subscriptions and credentials whose time has come, and says when the next one's will.
[[nodiscard]] std::optional<Duration> reap_resources(Database& database);

/// The reaper looks this often, and must be told of any ending that is sooner.
inline constexpr std::chrono::seconds reaping_interval{60};
void announce_ending(const Database& database, std::optional<Timestamp> time);

}  // namespace htcgrid::store

template <>
struct htcgrid::Names<htcgrid::store::Door> {
    static constexpr std::array words{"ws-gram", "gram5"};
};
