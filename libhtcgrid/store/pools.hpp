// Pools: resources of the whole gateway, such as licences. A task holds its share from its claim to its
// result.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/model/amounts.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Makes the pool, or changes its amount. Running tasks keep what they have, even if that is then too much.
void set_pool(Database& database, const std::string& name, double amount);
/// Tasks that still need the pool wait until it is set again.
void remove_pool(Database& database, const std::string& name);

[[nodiscard]] std::vector<Pool> list_pools(db::Connection& connection);
[[nodiscard]] PoolState read_pool_state(db::Connection& connection);

/// This is like `read_pool_state`, but no other dispatcher can claim from a pool until the transaction ends.
/// After this call the transaction must wait for no other lock.
[[nodiscard]] PoolState lock_pools(db::Connection& connection);

}  // namespace htcgrid::store
