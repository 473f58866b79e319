#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "libhtcgrid/auth/caller.hpp"
#include "libhtcgrid/auth/grid_map.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/audit.hpp"
#include "server/http/http.hpp"

namespace htcgrid::server {

/// A directory laid out like /etc/grid-security.
struct GridSecurity {
    fs::path directory;

    [[nodiscard]] fs::path host_certificate() const { return directory / "hostcert.pem"; }
    [[nodiscard]] fs::path host_key() const { return directory / "hostkey.pem"; }
    [[nodiscard]] fs::path authorities() const { return directory / "certificates"; }
    [[nodiscard]] fs::path grid_map() const { return directory / "grid-mapfile"; }
};

/// Says whether an account may use the gateway at all. It throws if it cannot tell.
using AccountFilter = std::function<bool(const std::string& account)>;

/// Returns the request's token or login. Both are ignored on a Unix socket.
[[nodiscard]] std::optional<std::string> bearer_of(const Request& request);

/// Identifies a request's sender by the socket's peer, a bearer token, a login to the page, or a certificate
/// chain and the grid-mapfile. It is thread-safe.
class Authenticator {
public:
    /// Without `security` it accepts no certificates.
    Authenticator(std::optional<GridSecurity> security, bool serves_all_accounts, AccountFilter admits,
                  AccountFilter is_admin)
        : security_{std::move(security)},
          serves_all_accounts_{serves_all_accounts},
          admits_{std::move(admits)},
          is_admin_{std::move(is_admin)} {}

    /// Throws an Error of kind `forbidden` that gives the reason. Even then, `requester` has what was found
    /// out.
    [[nodiscard]] auth::Caller identify(const Request& request, db::Connection& connection,
                                        Requester& requester);

    /// Throws an Error of kind `forbidden` if the requester is banned, or may not use the gateway at all.
    void check_admitted(const Requester& requester, db::Connection& connection) const;

private:
    /// Returns the accounts that the sender may act as.
    [[nodiscard]] std::vector<std::string> by_credential(const Request& request, db::Connection& connection,
                                                         Requester& requester);
    [[nodiscard]] std::vector<std::string> by_certificate(Peer& peer, const GridSecurity& security,
                                                          Requester& requester);
    [[nodiscard]] std::vector<std::string> accounts_of(const std::string& subject, const fs::path& file);

    Account own_ = account_of(::geteuid());
    std::optional<GridSecurity> security_;
    bool serves_all_accounts_;
    AccountFilter admits_;
    AccountFilter is_admin_;
    std::mutex mutex_;
    std::string map_stamp_;
    auth::GridMap map_;
};

}  // namespace htcgrid::server
