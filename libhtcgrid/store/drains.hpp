// Drains, and the closing of the gateway to new jobs.
#pragma once

#include <map>

#include "libhtcgrid/json/admin.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// The one row by which services learn that an administrator has changed something.
struct GatewayPolicy {
    std::int64_t version = 0;  ///< It grows with each change to the drains or the shares.
    std::optional<std::string> closed_message;
    bool has_shares = false;
};

[[nodiscard]] GatewayPolicy read_policy(db::Connection& connection);
/// This is like `read_policy`, but `policy` is filled in only once the connection has been waited for.
void request_policy(db::Connection& connection, GatewayPolicy& policy);
/// Makes the dispatchers read the drains and the shares again.
void note_policy_change(Ledger& ledger);

[[nodiscard]] DrainList read_drains(db::Connection& connection);

/// Begins a drain, or changes its reason and deadline.
void drain(Database& database, const api::DrainRequest& request);

void close_gateway(Database& database, const std::string& message);

/// Ends that drain, and for the gateway also its closure. Throws if there is neither.
void resume(Database& database, DrainScope scope, const std::string& name);

/// Replaces the nodes that a site's scheduler has drained. `reasons` has one for each node.
void note_scheduler_drains(Database& database, const std::string& site,
                           const std::map<std::string, std::string>& reasons);

}  // namespace htcgrid::store
