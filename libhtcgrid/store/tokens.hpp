// Bearer tokens. Only a digest of each is stored.
#pragma once

#include <string>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/audit.hpp"

namespace htcgrid::store {

[[nodiscard]] api::TokenInfo create_token(db::Connection& connection, const std::string& owner,
                                          const api::TokenRequest& request);
[[nodiscard]] api::TokenList list_tokens(db::Connection& connection, const std::string& owner);
void revoke_token(db::Connection& connection, const std::string& owner, std::int64_t id);

/// Fills in the token's account and number, as far as they are known. Throws an Error of kind `forbidden` if
/// the token is unknown, revoked or expired.
void identify_token(db::Connection& connection, std::string_view token, Requester& requester);

}  // namespace htcgrid::store
