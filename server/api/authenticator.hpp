#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "libhtcgrid/auth/caller.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/audit.hpp"
#include "server/http/http.hpp"
#include "server/identity/grid_users.hpp"

namespace htcgrid::server {

/// Says whether an account may use the gateway at all. It throws if it cannot tell.
using AccountFilter = std::function<bool(const std::string& account)>;

/// Returns the request's token or login. Both are ignored on a Unix socket.
[[nodiscard]] std::optional<std::string> bearer_of(const Request& request);

/// Identifies a request's sender by the socket's peer, a token, a login to the page, or a certificate chain.
/// It is thread-safe.
class Authenticator {
public:
    /// Without `grid_users` it accepts no certificates and no tokens.
    Authenticator(std::unique_ptr<GridUsers> grid_users, bool serves_all_accounts, AccountFilter admits,
                  AccountFilter is_admin)
        : grid_users_{std::move(grid_users)},
          serves_all_accounts_{serves_all_accounts},
          admits_{std::move(admits)},
          is_admin_{std::move(is_admin)} {}

    /// Throws an Error of kind `forbidden` that gives the reason. Even then, `requester` has what was found
    /// out.
    [[nodiscard]] auth::Caller identify(const Request& request, bool is_within_limit,
                                        db::Connection& connection, Requester& requester);

    /// Throws an Error of kind `forbidden` if the requester is banned, or may not use the gateway at all.
    void check_admitted(const Requester& requester, db::Connection& connection) const;

private:
    [[nodiscard]] auth::Caller by_credential(const Request& request, bool is_within_limit,
                                             db::Connection& connection, Requester& requester);

    Account own_ = account_of(::geteuid());
    std::unique_ptr<GridUsers> grid_users_;
    bool serves_all_accounts_;
    AccountFilter admits_;
    AccountFilter is_admin_;
};

}  // namespace htcgrid::server
