// Sets and lists the shares, and applies them to submissions.
#pragma once

#include "libhtcgrid/json/admin.hpp"
#include "libhtcgrid/store/admission.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Replaces the holder's share. Running tasks go on, even if they are then over a limit.
void put_share(Database& database, const api::ShareRequest& request, Duration half_life);

void remove_share(Database& database, const ShareHolder& holder);

/// Lists the shares, and the users who use anything.
[[nodiscard]] api::ShareList list_shares(db::Connection& connection, Duration half_life);

/// Stores which Unix groups the account is in, and returns them.
std::vector<std::string> note_groups(db::Connection& connection, const std::string& owner);

/// Refuses tasks that a limit would never let run, or whose owner may store nothing more.
void check_limits(db::Connection& connection, const Admitted& admitted);

/// Refuses an owner who is no member of the project.
void check_project(db::Connection& connection, const Demand& demand, const std::vector<std::string>& groups);

/// Refuses a piece of a file for which its owner's limits leave no room.
void check_room_for_file(db::Connection& connection, const std::string& owner, const std::string& digest,
                         std::int64_t size);

}  // namespace htcgrid::store
