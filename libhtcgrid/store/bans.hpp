// A ban shuts out an account, or the holder of a certificate. A certificate's name begins with a slash, which
// no account's does.
#pragma once

#include <span>

#include "libhtcgrid/json/admin.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Stores the ban, and then ends the work that it covers.
api::BanOutcome ban(Database& database, const api::BanRequest& request);

void unban(Database& database, const std::string& name);

[[nodiscard]] std::vector<api::Ban> list_bans(db::Connection& connection);

/// Throws an Error of kind `forbidden` if that account or certificate is banned.
void check_not_banned(db::Connection& connection, const std::string& name);

/// Returns the cause for the notices of the banned user's jobs.
[[nodiscard]] std::string cause_of_ban(const api::BanRequest& ban);

/// Cancels the unfinished jobs that the banned certificates among these have submitted. Their owners'
/// partitions are given up too, unless those have other work. It is safe to repeat.
api::BanOutcome evict_certificates(Database& database, std::span<const api::Ban> bans);

}  // namespace htcgrid::store
