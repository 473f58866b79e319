// Tasks that start together. libhtcgrid/model/gang.hpp has the rules, and the controller applies them.
#pragma once

#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Call this in the transaction that adds the members' jobs. It stores each member's queue, task, name and
/// size.
void add_gang(db::Connection& connection, const GangOptions& coupling, std::span<const GangMember> members);

// Call these two inside a transaction, so that they see one snapshot.
[[nodiscard]] std::vector<Gang> live_gangs(db::Connection& connection);
[[nodiscard]] std::optional<Gang> gang_of(db::Connection& connection, JobId job);

/// Whether the queue's task must wait for the rest of a gang.
[[nodiscard]] bool awaits_gang(db::Connection& connection, std::int64_t queue);

/// Decides on the gang's next step, takes it and returns it. This is safe to repeat, and safe if `gang` is
/// out of date.
GangStep advance_gang(Database& database, const Gang& gang, const SiteSnapshot& snapshot);

}  // namespace htcgrid::store
