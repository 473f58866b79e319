// Which services are working. A dispatcher or a controller puts its role and its trouble, if it has any, in
// the name of its database connection, and PostgreSQL shows when that connection last ran a statement. This
// needs no heartbeat and no write, so it costs nothing and still works when the disk is full.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/health.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::store {

/// Shows one service to the gateways. The service must use the connection at least each quarter of a lease.
class Presence {
public:
    /// `role` is the outage that its absence means. It connects, if the database answers.
    Presence(db::Connection& connection, Outage role);

    /// To be called after each round of work, with what made that fail.
    void report(const std::optional<Error>& failure);

    /// Replaces a connection that has broken while it was idle, as at a restart of PostgreSQL.
    void reconnect();

private:
    db::Connection& connection_;
    Outage role_;
    std::optional<Clock::time_point> failed_at_;
    std::string_view trouble_;
};

/// The services that no connection stands for, and a full disk if a service or this process has met one
/// lately.
[[nodiscard]] std::vector<Outage> find_outages(db::Connection& connection, Duration lease);

}  // namespace htcgrid::store
