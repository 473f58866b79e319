#include "libhtcgrid/store/logins.hpp"

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "schemas/logins.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr std::string_view login_prefix = "htcgrid_page_";
constexpr Duration link_lifetime = std::chrono::minutes{10};  // This leaves time to set up a tunnel.
constexpr Duration login_lifetime = std::chrono::hours{12};
constexpr int logins_per_user = 100;

/// Once this process has gone, any account can listen on its loopback port, and would be sent the login of
/// each open page and the code of any link that is opened. So both are valid only in this process.
std::string digest_of_secret(std::string_view secret, bool is_remote) {
    static const std::string this_process = random_token();
    return is_remote ? sha256(secret) : sha256(this_process + std::string{secret});
}

}  // namespace

api::Link make_link(db::Connection& connection, const std::string& owner, const LoginOrigin& origin) {
    api::Link link{.code = random_token()};
    const Duration lifetime = std::min(login_lifetime, origin.time_left.value_or(login_lifetime));
    const db::Rows added = connection.run(
        sql::add_login, owner, digest_of_secret(link.code, origin.is_remote), origin.is_remote, link_lifetime,
        lifetime, origin.token ? std::optional{sha256(*origin.token)} : std::nullopt,
        printable(origin.subject), origin.project);
    if (added.empty()) fail(ErrorKind::forbidden, "the token has been revoked");
    added.front().read(link.expires);
    connection.run(sql::trim_logins, owner, logins_per_user);
    return link;
}

bool is_login(std::string_view token) {
    return token.starts_with(login_prefix);
}

api::Login open_link(db::Connection& connection, std::string_view code, bool is_remote) {
    api::Login login{.token = std::string{login_prefix} + random_token() + random_token()};
    const db::Rows rows = connection.run(sql::open_login, digest_of_secret(code, is_remote),
                                         digest_of_secret(login.token, is_remote), is_remote);
    if (rows.empty())
        fail(ErrorKind::forbidden, "that link has been used, or has expired",
             Remedy{"'htcgrid web' makes a new one"});
    rows.front().read(login.user, login.expires);
    return login;
}

std::string identify_login(db::Connection& connection, std::string_view token, bool is_remote,
                           Requester& requester) {
    const db::Rows rows = connection.run(sql::find_login, digest_of_secret(token, is_remote), is_remote);
    if (rows.empty())
        fail(ErrorKind::forbidden, "the login has ended", Remedy{"'htcgrid web' makes a new link"});
    std::int64_t id = 0;
    std::string project;
    rows.front().read(requester.account, id, requester.subject, project);
    requester.token = fmt::format("login {}", id);
    return project;
}

void end_login(db::Connection& connection, std::string_view token, bool is_remote) {
    connection.run(sql::remove_login, digest_of_secret(token, is_remote));
}

void end_logins_of(db::Connection& connection, const std::string& owner) {
    connection.run(sql::remove_logins, owner);
}

}  // namespace htcgrid::store
