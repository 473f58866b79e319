// Launchers join, keep their leases, and leave or are lost.
//
// Each connection of a launcher is a numbered session, and only the newest may act. So a dispatcher
// that a launcher has left cannot undo what its successor does.
//
// A launcher whose lease has run out is silent. It keeps its tasks, which may still be running, until it
// returns, or its death is confirmed, or it must have killed them itself.
#pragma once

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "libhtcgrid/model/drains.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/partition.hpp"
#include "libhtcgrid/model/states.hpp"
#include "libhtcgrid/store/database.hpp"
#include "schemas/attempt_key.hpp"

namespace htcgrid::store {

struct LauncherSession {
    LauncherId launcher{};
    int number = 0;
};

struct HeldClaim {
    AttemptKey attempt;
    int group_number = 0;
    std::string owner;
    std::string project;
    Resources resources = Resources();
};

struct JoinedLauncher {
    LauncherSession session;
    Offer offer;  ///< Its `longest_task` is counted from now.
    std::vector<HeldClaim> claims;
    std::vector<AttemptKey> stale;  ///< The launcher holds these attempts, but no longer has their claims.
    Quarantine quarantine{};        ///< Its host is set even if no time is left.
};

struct LeaseTerms {
    Duration lease{};
    Duration offline_limit{};
};

/// Checks the secret, opens a session, and takes back the claims that never reached the launcher.
[[nodiscard]] std::variant<JoinedLauncher, wire::Refusal> admit(Database& database, const wire::Hello& hello,
                                                                const LeaseTerms& terms);

/// A launcher's guard has said that the launcher and all its tasks are dead (launcher/node/guard.hpp).
void confirm_death(Database& database, const wire::Hello& hello);

/// Whether a launcher's partition takes more tasks.
enum class AcceptsTasks : bool { no, yes };
using LockedSessions = std::map<LauncherId, AcceptsTasks>;

/// Locks the launchers whose sessions are still current. They are in `current` once the connection has been
/// waited for. Call this before locking any job.
void lock_sessions(db::Connection& connection, std::span<const LauncherSession> sessions,
                   LockedSessions& current);

struct Lease {
    LauncherSession session;
    Duration left{};
};

struct Renewal {
    LockedSessions current;  ///< Launchers missing here have a newer session, or have been written off.
    Timestamp time;          ///< The time of the renewal, by the database's clock.
};

[[nodiscard]] Renewal renew_leases(db::Connection& connection, std::span<const Lease> leases);

/// Marks launchers whose leases have run out as silent, and returns how many.
int expire_leases(Database& database);

struct SilentLauncherRecord {
    LauncherSession session;
    PartitionId partition{};
    std::optional<Duration> offline_limit;  ///< Absent if only a confirmed death can free its tasks.
    int tasks = 0;
};

[[nodiscard]] std::vector<SilentLauncherRecord> read_silent_launchers(db::Connection& connection);

/// Records a silent launcher's tasks as lost, unless it has reconnected since that session. The caller must
/// be sure that the tasks are dead by now.
void write_off_launcher(Database& database, const LauncherSession& session);

/// Ends a locked launcher that has left in good order. It started none of the tasks that it still has.
void retire_launcher(Ledger& ledger, LauncherId launcher);

/// Ends the launchers of a partition whose processes are all dead.
void lose_launchers_of(Ledger& ledger, PartitionId partition, const std::string& cause);

/// Marks as silent the launchers of a partition that has ended while its tasks may still run.
void silence_launchers_of(Ledger& ledger, PartitionId partition);

struct ClaimWithPendingAction {
    LauncherId launcher{};
    AttemptKey attempt;
    PendingAction pending_action = PendingAction::cancel;
};

/// Returns the claims that their launchers are to stop or give back.
[[nodiscard]] std::vector<ClaimWithPendingAction> read_pending_actions(db::Connection& connection);

struct RenewedClaim {
    LauncherId launcher{};
    AttemptKey attempt;
    std::string sealed_proxy;
};

/// Returns the claims whose proxy was refreshed within that time or, with no time, ever.
[[nodiscard]] std::vector<RenewedClaim> read_renewals(db::Connection& connection,
                                                      std::optional<Duration> within);

/// How the attempts of some jobs have turned out on one launcher.
struct NodeFailureStats {
    std::int64_t good = 0;  ///< Attempts that succeeded, or have lasted for a while.
    std::int64_t bad = 0;
};

/// Returns an entry for each launcher except `suspect` that has recently had tasks of these jobs.
[[nodiscard]] std::vector<NodeFailureStats> read_node_failure_stats(db::Connection& connection,
                                                                    LauncherId suspect,
                                                                    std::span<const JobId> jobs,
                                                                    Duration proof_time);
/// With an owner, the quarantine is for that owner's tasks alone, unless it is the second such owner. Returns
/// the owner for whom it now holds, or nothing if it holds for all.
std::optional<std::string> quarantine_launcher(Database& database, LauncherId launcher, Duration time,
                                               const std::optional<std::string>& owner);

struct NodeRecord {
    NodeLoad load;
    PartitionId partition{};
    Quarantine quarantine;
    int tasks = 0;
    bool is_draining = false;  ///< Whether its partition is ending.
    std::optional<Drain> drain{};
    bool is_drained_by_scheduler = false;
};

/// Silent launchers are left out.
[[nodiscard]] std::vector<NodeRecord> read_nodes(db::Connection& connection);

}  // namespace htcgrid::store
