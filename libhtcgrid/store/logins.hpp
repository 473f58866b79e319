// Logins to the status page. A link's code is traded, once, for the login itself. Only digests are kept.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/logins.hpp"
#include "libhtcgrid/model/audit.hpp"

namespace htcgrid::store {

/// How the user who asks for a link was authenticated. The login works only on the same kind of port, and
/// ends when the token or proxy does.
struct LoginOrigin {
    bool is_remote = false;
    std::optional<std::string> token;
    std::optional<Duration> time_left;  ///< The remaining lifetime of the user's proxy or grid token.
    std::string subject{};              ///< The name in that proxy, whose ban also stops the login.
    std::string project{};              ///< The project that a mapping rule has given the user.
};

/// If the owner then has more than 100 links and logins, the oldest one ends.
[[nodiscard]] api::Link make_link(db::Connection& connection, const std::string& owner,
                                  const LoginOrigin& origin);

/// Whether a bearer token is meant as a login.
[[nodiscard]] bool is_login(std::string_view token);

// These two throw an Error of kind `forbidden`.
[[nodiscard]] api::Login open_link(db::Connection& connection, std::string_view code, bool is_remote);
/// Returns the project of the login's origin.
std::string identify_login(db::Connection& connection, std::string_view token, bool is_remote,
                           Requester& requester);

void end_login(db::Connection& connection, std::string_view token, bool is_remote);
/// Ends all of the owner's logins and unopened links.
void end_logins_of(db::Connection& connection, const std::string& owner);

}  // namespace htcgrid::store
