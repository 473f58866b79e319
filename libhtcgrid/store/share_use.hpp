// What users, groups and projects have used of their shares.
//
// Running tasks are never stored as a sum, but counted from their claims, so no crash can make the count
// wrong. Ended attempts and stored bytes add rows to `use_change`, which `sum_up_use` later moves into the
// totals. Readers add both, so it does not matter how soon that happens.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/share_state.hpp"

namespace htcgrid::store {

/// With an owner, these two may leave out whatever does not apply to that owner.
[[nodiscard]] std::map<ShareHolder, ShareTerms> read_share_terms(
    db::Connection& connection, const std::optional<std::string>& owner = {});
[[nodiscard]] std::shared_ptr<ShareTable> read_share_table(db::Connection& connection, Duration half_life,
                                                           const std::optional<std::string>& owner = {});

/// Which claims count for cores and GPUs. A prefetched task starts without asking, so a dispatcher counts it.
enum class Counted { started, claimed };

/// Charges the tasks that launchers have and, if there are budgets, the core-hours that have been spent.
void charge_running_tasks(db::Connection& connection, ShareState& state, Counted counted);

/// Until the transaction ends, no other dispatcher can claim a task that a limit applies to. After this call
/// the transaction must wait for no other lock.
void lock_limits(db::Connection& connection);

/// This belongs in a transaction.
void sum_up_use(db::Connection& connection, Duration half_life);

}  // namespace htcgrid::store
