#include "libhtcgrid/store/grid_users.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "schemas/grid_users.sql.hpp"

namespace htcgrid::store {

std::optional<std::string> find_pool_account(db::Connection& connection, const std::string& subject,
                                             const std::vector<std::string>& pool) {
    for (const std::string& account :
         connection.run(sql::find_account_assignments, printable(subject)).first_column<std::string>()) {
        if (std::ranges::count(pool, account) > 0) return account;
    }
    return std::nullopt;
}

std::string assign_pool_account(db::Connection& connection, const std::string& subject,
                                const std::vector<std::string>& pool) {
    std::optional<std::string> account = find_pool_account(connection, subject, pool);
    if (account) return *account;
    connection.transact([&] {
        connection.run(sql::lock_account_assignments);
        account = find_pool_account(connection, subject, pool);
        if (account) return;
        for (db::Row row : connection.run(sql::assign_account, printable(subject), db::column(pool)))
            row.read(account);
    });
    if (account) return *account;
    fail(ErrorKind::forbidden, "no account from {} to {} is free for {}", pool.front(), pool.back(),
         quote(subject), Remedy{"ask the gateway's administrator"});
}

std::optional<IssuerKeys> read_issuer_keys(db::Connection& connection, const std::string& issuer) {
    const db::Rows rows = connection.run(sql::read_issuer_keys, issuer);
    if (rows.empty()) return std::nullopt;
    IssuerKeys keys;
    rows.front().read(keys.key_set, keys.fetched);
    return keys;
}

void put_issuer_keys(db::Connection& connection, const std::string& issuer, const IssuerKeys& keys) {
    connection.run(sql::put_issuer_keys, issuer, keys.key_set, keys.fetched);
}

}  // namespace htcgrid::store
