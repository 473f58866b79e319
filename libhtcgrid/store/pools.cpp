#include "libhtcgrid/store/pools.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "schemas/pools.sql.hpp"

namespace htcgrid::store {
namespace {

Amounts read_pool_use(db::Connection& connection) {
    Amounts used;
    for (db::Row row : connection.run(sql::read_pool_use)) {
        const auto each = row.next<Amounts>();
        used.add(each, row.next<std::int64_t>());
    }
    return used;
}

/// The use is read by a statement of its own, so that it has the claims of whoever held the lock before.
PoolState read_state_with(db::Connection& connection, const sql::Query& query) {
    PoolState state;
    for (db::Row row : connection.run(query)) {
        const auto name = row.next<std::string>();
        state.total.set(name, row.next<Amount>());
    }
    state.used = read_pool_use(connection);
    return state;
}

}  // namespace

void set_pool(Database& database, const std::string& name, double amount) {
    check_resource_name(name);
    if (name == gpu_resource) refuse("GPUs belong to nodes, so they cannot be a pool");
    const Amount thousandths = to_amount(amount, "the amount");
    const std::vector<Pool> pools = list_pools(database.connection());
    if (std::ssize(pools) >= limits::pools && std::ranges::count(pools, name, &Pool::name) == 0)
        fail(ErrorKind::too_large, "the limit is {} pools", with_commas(limits::pools), Remedy{"remove one"});
    database.connection().run(sql::set_pool, name, thousandths);
    database.announce({.work = true, .partitions = true});
}

void remove_pool(Database& database, const std::string& name) {
    check_resource_name(name);
    if (database.connection().run(sql::remove_pool, name).empty())
        fail(ErrorKind::not_found, "there is no pool {}: 'htcgrid resource list' shows them", quote(name));
}

std::vector<Pool> list_pools(db::Connection& connection) {
    const Amounts used = read_pool_use(connection);
    std::vector<Pool> pools;
    for (db::Row row : connection.run(sql::read_pools)) {
        Pool& pool = pools.emplace_back(Pool{row.next<std::string>()});
        pool.amount = to_number(row.next<Amount>());
        pool.used = to_number(used[pool.name]);
    }
    return pools;
}

PoolState read_pool_state(db::Connection& connection) {
    return read_state_with(connection, sql::read_pools);
}

PoolState lock_pools(db::Connection& connection) {
    return read_state_with(connection, sql::lock_pools);
}

}  // namespace htcgrid::store
