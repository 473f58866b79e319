// Tasks that start together. libhtcgrid/model/gang.hpp has the rules, and the controller applies them.
#pragma once

#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// In the transaction that adds the members' jobs. Of each it takes the queue, task, name, size and
/// reservation.
void add_gang(db::Connection& connection, const Coupling& coupling, std::span<const GangMember> members);

// These two belong inside a transaction, so as to see one moment.
[[nodiscard]] std::vector<Gang> live_gangs(db::Connection& connection);
[[nodiscard]] std::optional<Gang> gang_of(db::Connection& connection, JobId job);

/// Whether the queue's task must wait for the rest of a gang.
[[nodiscard]] bool is_gated(db::Connection& connection, std::int64_t queue);

/// Decides on the next one, and returns it. Safe to repeat, and to take late.
GangStep take_step(Database& database, const Gang& gang, const Estate& estate);

}  // namespace htcgrid::store
