// What the gateways remember in order to identify the users of a grid: who has which account of a pool, and
// which keys each issuer of tokens has published.
#pragma once

#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Returns the account of that pool which the subject has, if any.
[[nodiscard]] std::optional<std::string> find_pool_account(db::Connection& connection,
                                                           const std::string& subject,
                                                           const std::vector<std::string>& pool);

/// Gives the subject the first free account unless it has one. Throws an Error of kind `forbidden` if none is
/// free.
[[nodiscard]] std::string assign_pool_account(db::Connection& connection, const std::string& subject,
                                              const std::vector<std::string>& pool);

struct IssuerKeys {
    std::string key_set;  ///< A JSON Web Key Set.
    Timestamp fetched;
};

[[nodiscard]] std::optional<IssuerKeys> read_issuer_keys(db::Connection& connection,
                                                         const std::string& issuer);
void put_issuer_keys(db::Connection& connection, const std::string& issuer, const IssuerKeys& keys);

}  // namespace htcgrid::store
