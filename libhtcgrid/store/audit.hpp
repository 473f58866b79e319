// The audit log. An entry is written in the transaction of its action, so it exists exactly if the action has
// happened, and it costs no commit of its own. `Ledger::audit` is the way to add one.
#pragma once

#include <span>

#include "libhtcgrid/json/admin.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// This must be the last statement of its transaction, since readers wait for whoever has run it.
void write_audit_entries(db::Connection& connection, const Requester& requester,
                         std::span<const AuditEvent> events);

/// Records an event that changes nothing else in the database.
void audit(Database& database, const AuditEvent& event);

[[nodiscard]] api::AuditPage read_audit_log(db::Connection& connection, const api::AuditQuery& query);

/// Deletes some of the entries that are older than `keep`, and returns whether there may be more.
bool expire_audit_entries(db::Connection& connection, Duration keep);

/// Throws unless an administrator's reason or message is one short line.
void check_reason(const std::string& reason);

}  // namespace htcgrid::store
