#include "server/api/authenticator.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/bans.hpp"
#include "libhtcgrid/store/logins.hpp"
#include "libhtcgrid/store/tokens.hpp"
#include "server/http/browser_security.hpp"

namespace htcgrid::server {

std::optional<std::string> bearer_of(const Request& request) {
    if (request.peer->uid || request.authorization.empty()) return std::nullopt;
    constexpr std::string_view scheme = "bearer ";
    if (!lower_case(request.authorization).starts_with(scheme))
        fail(ErrorKind::forbidden, "the only Authorization is a Bearer token");
    return std::string{trim(std::string_view{request.authorization}.substr(scheme.size()))};
}

void Authenticator::check_admitted(const Requester& requester, db::Connection& connection) const {
    if (!requester.subject.empty()) store::check_not_banned(connection, requester.subject);
    if (is_admin_(requester.account)) return;
    store::check_not_banned(connection, requester.account);
    if (!admits_ || admits_(requester.account)) return;
    fail(ErrorKind::forbidden,
         "the account {} is not in the group htcgrid-users, and so may not use this gateway",
         quote(requester.account), Remedy{"ask its administrator to run: usermod -aG htcgrid-users ACCOUNT"});
}

auth::Caller Authenticator::identify(const Request& request, bool is_within_limit, db::Connection& connection,
                                     Requester& requester) {
    auth::Caller caller = by_credential(request, is_within_limit, connection, requester);
    std::vector<std::string>& accounts = caller.accounts;
    // A certificate must not fall back on another of its accounts when its default one is shut out.
    requester.account = accounts.front();
    check_admitted(requester, connection);
    const auto is_denied = [&](const std::string& account) {
        try {
            check_admitted({.account = account}, connection);
            return false;
        } catch (const Error&) {
            return true;
        }
    };
    accounts.erase(std::remove_if(accounts.begin() + 1, accounts.end(), is_denied), accounts.end());
    return caller;
}

auth::Caller Authenticator::by_credential(const Request& request, bool is_within_limit,
                                          db::Connection& connection, Requester& requester) {
    Peer& peer = *request.peer;
    if (peer.uid == own_.uid) return {.accounts = {own_.name}};
    if (peer.uid) requester.account = account_of(*peer.uid).name;
    if (peer.uid && serves_all_accounts_) return {.accounts = {requester.account}};
    if (peer.uid) {
        fail(ErrorKind::forbidden, "this personal gateway serves only its owner, {}", own_.name,
             Remedy{"set HTCGRID_HOME to your own"});
    }
    const std::optional<std::string> bearer = bearer_of(request);
    if (bearer && store::is_login(*bearer)) {
        const std::string project = store::identify_login(connection, *bearer, peer.is_remote(), requester);
        check_own_connection(peer, requester.account);
        return {.accounts = {requester.account}, .subject = requester.subject, .project = project};
    }
    if (peer.is_plain || !grid_users_)
        fail(ErrorKind::forbidden, "this port is for the status page", Remedy{"log in with 'htcgrid web'"});
    if (bearer && is_grid_token(*bearer))
        return grid_users_->by_token(*bearer, is_within_limit, connection, requester);
    if (bearer) {
        store::identify_token(connection, *bearer, requester);
        return {.accounts = {requester.account}};
    }
    if (peer.chain.empty()) {
        fail(ErrorKind::forbidden, "the request has no certificate and no token",
             Remedy{"make a proxy with grid-proxy-init, or set HTCGRID_TOKEN"});
    }
    // A browser shows its certificate on behalf of any page.
    if (request.origin) fail(ErrorKind::forbidden, "a web page may not use your certificate");
    return grid_users_->by_certificate(peer.chain, peer.verified, connection, requester);
}

}  // namespace htcgrid::server
