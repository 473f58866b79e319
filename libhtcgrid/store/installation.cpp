#include "libhtcgrid/store/installation.hpp"

#include <algorithm>

#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/log.hpp"
#include "schemas/installation.sql.hpp"

namespace htcgrid::store {
namespace {

/// Together these skip more job numbers than a gateway can have given out. The second also keeps two restores
/// of one backup apart.
constexpr std::int64_t numbers_skipped = 1'000'000;
constexpr std::int64_t numbers_skipped_per_second = 100;

struct InstallationRow {
    std::string origin;
    std::string timeline;
    std::string data_stamp;
    bool has_sync_standby = false;
    Duration restore_wait{};
    friend bool operator==(const InstallationRow&, const InstallationRow&) = default;
};

struct InstallationCheck {
    InstallationRow recorded;
    InstallationRow current;
    bool was_streaming_standby = false;
};

enum class Continuity { unbroken, synchronous_failover, restored };

Continuity continuity_of(const InstallationCheck& check) {
    const auto& [recorded, current, was_streaming_standby] = check;
    if (recorded.origin.empty()) return Continuity::unbroken;
    if (recorded.origin != current.origin ||
        (!recorded.data_stamp.empty() && recorded.data_stamp != current.data_stamp))
        return Continuity::restored;
    if (recorded.timeline == current.timeline) return Continuity::unbroken;
    // A synchronous standby has every claim that was handed out, so its tasks need not wait.
    return recorded.has_sync_standby && was_streaming_standby ? Continuity::synchronous_failover
                                                              : Continuity::restored;
}

InstallationCheck read_installation(db::Connection& connection, const std::optional<ServiceFacts>& facts) {
    InstallationCheck check;
    auto& [recorded, current, was_streaming_standby] = check;
    connection.run(sql::read_installation)
        .front()
        .read(recorded.origin, recorded.timeline, recorded.data_stamp, recorded.has_sync_standby,
              recorded.restore_wait, current.origin, current.timeline, current.has_sync_standby,
              was_streaming_standby);
    current.data_stamp = facts ? facts->data_stamp : recorded.data_stamp;
    current.restore_wait = facts ? facts->restore_wait : recorded.restore_wait;
    return check;
}

/// Returns a line for the log, which is empty if there was nothing to do.
std::string guard_against_lost_history(db::Connection& connection, const InstallationCheck& check) {
    const Continuity continuity = continuity_of(check);
    if (continuity == Continuity::unbroken) return "";
    const auto last = connection.run(sql::skip_job_numbers, numbers_skipped, numbers_skipped_per_second)
                          .front()
                          .next<std::int64_t>();
    std::string line = fmt::format(
        "the database has been restored, copied or failed over, so job numbers go on from {}", last + 1);
    if (continuity == Continuity::restored) connection.run(sql::revoke_claims);
    // Launchers that may still be running were given the limit of the earlier settings.
    const Duration wait = std::max(check.recorded.restore_wait, check.current.restore_wait);
    if (continuity == Continuity::restored && !connection.run(sql::begin_restore_wait, last, wait).empty())
        line += fmt::format(", and earlier jobs start no task for {}", format_duration(wait));
    return line;
}

}  // namespace

void check_installation(db::Connection& connection, const std::optional<ServiceFacts>& facts) {
    if (const InstallationCheck check = read_installation(connection, facts); check.recorded == check.current)
        return;
    std::string message;
    connection.transact([&] {
        // Of the connections that notice at once, only the first finds a difference after this.
        connection.run(sql::lock_installation);
        const InstallationCheck check = read_installation(connection, facts);
        message = guard_against_lost_history(connection, check);
        const InstallationRow& row = check.current;
        connection.run(sql::write_installation, row.origin, row.timeline, row.data_stamp,
                       row.has_sync_standby, row.restore_wait);
    });
    if (!message.empty()) log::warn("{}", message);
}

std::optional<Duration> restore_wait_of(db::Connection& connection, JobId job) {
    const db::Rows rows = connection.run(sql::read_restore_wait, job);
    return rows.empty() ? std::nullopt : std::optional{rows.front().next<Duration>()};
}

}  // namespace htcgrid::store
