// Lists and revokes anybody's tokens, tickets and logins, for administrators.
#pragma once

#include "libhtcgrid/json/admin.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

[[nodiscard]] api::AccessList list_access(db::Connection& connection, const api::AccessFilter& filter);

/// Returns what it has revoked. The filter must name a user, or a kind and an id.
api::AccessList revoke_access(Database& database, const api::AccessFilter& filter);

/// Revokes one item of a list, and notes that in the audit log.
void revoke_access(Database& database, const api::IssuedCredential& access);

}  // namespace htcgrid::store
