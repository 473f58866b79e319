#pragma once

#include <map>
#include <mutex>

#include "libhtcgrid/auth/grid_map.hpp"
#include "libhtcgrid/auth/trust.hpp"
#include "libhtcgrid/config/live_settings.hpp"
#include "server/identity/grid_token.hpp"
#include "server/identity/issuer_keys.hpp"
#include "server/identity/signatures.hpp"

namespace htcgrid::server {

/// Whether the chain's VOMS attributes must be verified. Where no rule names a role, they are ignored.
[[nodiscard]] bool needs_roles(const auth::Chain& chain, std::span<const auth::MappingRule> rules);

/// Maps certificates and grid tokens to accounts. It is thread-safe. Both of its functions throw an Error of
/// kind `forbidden` that gives the reason, and even then `requester` has what was found out.
class GridUsers {
public:
    GridUsers(GridSecurity security, LiveSettings settings, std::uint16_t https_port)
        : security_{std::move(security)}, settings_{std::move(settings)}, https_port_{https_port} {}

    /// `verified` keeps the check of the chain for the connection's later requests.
    [[nodiscard]] auth::Caller by_certificate(const auth::Chain& chain,
                                              std::optional<auth::VerifiedChain>& verified,
                                              db::Connection& connection, Requester& requester);
    /// Checking a signature starts a process, so without `may_verify` only a known token passes.
    [[nodiscard]] auth::Caller by_token(const std::string& text, bool may_verify, db::Connection& connection,
                                        Requester& requester);

private:
    /// Calls `verify` unless it has succeeded for the same bytes, and that result has not expired.
    VerifiedRoles verify_once(std::string_view bytes, const std::function<VerifiedRoles()>& verify);
    [[nodiscard]] std::vector<std::string> accounts_in_grid_map(const std::string& name);

    GridSecurity security_;
    LiveSettings settings_;
    std::uint16_t https_port_;
    IssuerKeyCache keys_{security_.authorities()};
    std::mutex mutex_;
    std::map<std::string, VerifiedRoles> verified_;  ///< The key is the digest of what was verified.
    std::string map_stamp_;
    auth::GridMap map_;
};

}  // namespace htcgrid::server
