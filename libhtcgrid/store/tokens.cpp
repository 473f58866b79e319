#include "libhtcgrid/store/tokens.hpp"

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "schemas/tokens.sql.hpp"

namespace htcgrid::store {
namespace {

Remedy how_to_get_token() {
    return Remedy{"make a new one on the gateway's host, with 'htcgrid token create'"};
}

api::TokenInfo read_token(db::Row row) {
    api::TokenInfo info;
    row.read(info.id, info.name, info.created, info.expires);
    return info;
}

}  // namespace

api::TokenInfo create_token(db::Connection& connection, const std::string& owner,
                            const api::TokenRequest& request) {
    if (printable(request.name) != request.name || std::ssize(request.name) > limits::label_bytes)
        refuse("a token's name must be one line of text, of at most {} bytes", limits::label_bytes);
    if (request.lifetime && (*request.lifetime <= Duration{} || *request.lifetime > limits::time))
        refuse("a token's lifetime must be above 0, and at most {} days", limits::time.count());
    for (const api::TokenInfo& other : list_tokens(connection, owner).tokens) {
        if (!request.name.empty() && other.name == request.name)
            fail(ErrorKind::conflict, "you have a token named {} already", quote(request.name),
                 Remedy{"revoke it, or choose another name"});
    }
    const std::string token = "htcgrid_" + random_token() + random_token();
    const db::Rows added = connection.run(sql::add_token, owner, request.name, sha256(token),
                                          request.lifetime, limits::tokens_per_user);
    if (added.empty())
        fail(ErrorKind::too_large, "the limit is {} tokens a user", with_commas(limits::tokens_per_user),
             Remedy{"revoke some"});
    api::TokenInfo info = read_token(added.front());
    info.token = token;
    return info;
}

api::TokenList list_tokens(db::Connection& connection, const std::string& owner) {
    api::TokenList list;
    for (const db::Row row : connection.run(sql::list_tokens, owner)) list.tokens.push_back(read_token(row));
    return list;
}

void revoke_token(db::Connection& connection, const std::string& owner, std::int64_t id) {
    if (connection.run(sql::remove_token, owner, id).empty())
        fail(ErrorKind::not_found, "you have no token {}", id, Remedy{"see 'htcgrid token list'"});
}

void identify_token(db::Connection& connection, std::string_view token, Requester& requester) {
    const db::Rows rows = connection.run(sql::find_token, sha256(token));
    if (rows.empty())
        fail(ErrorKind::forbidden, "the token is unknown, or has been revoked", how_to_get_token());
    db::Row row = rows.front();
    row.read(requester.account);
    requester.token = fmt::format("token {}", row.next<std::int64_t>());
    if (row.next<bool>())
        fail(ErrorKind::forbidden, "the token of {} has expired", quote(requester.account),
             how_to_get_token());
}

}  // namespace htcgrid::store
