// Which services are working. A dispatcher or a controller puts its role and its trouble, if it has any, in
// the name of its database connection, and PostgreSQL shows when that connection last ran a statement. This
// needs no heartbeat and no write, so it costs nothing and still works when the disk is full.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/health.hpp"

namespace htcgrid::store {

/// Makes one service's status visible to the gateways. The service must use the connection at least once in
/// each quarter of a lease.
class ServiceHealth {
public:
    /// `role` is the outage that the service's absence means. The constructor connects, if the database
    /// answers.
    ServiceHealth(db::Connection& connection, Outage role);

    /// Call this after each round of work, with the error if the round failed.
    void report(const std::optional<Error>& failure);

    /// Replaces a connection that has broken while it was idle, as at a restart of PostgreSQL.
    void reconnect();

private:
    db::Connection& connection_;
    Outage role_;
    std::optional<Clock::time_point> failed_at_;
    std::string_view trouble_;
};

[[nodiscard]] int count_working_copies(db::Connection& connection, Duration lease, Outage role);

/// Returns the services that have no active connection, and a full disk if a service or this process has met
/// one recently.
[[nodiscard]] std::vector<Outage> find_outages(db::Connection& connection, Duration lease);

}  // namespace htcgrid::store
