// Reads and judges the claims of a grid token: a JSON Web Token of the WLCG's or the SciTokens profile.
// Nothing here does I/O, or checks a signature.
#pragma once

#include "libhtcgrid/auth/caller.hpp"
#include "libhtcgrid/auth/mapping.hpp"
#include "libhtcgrid/config/settings.hpp"

namespace htcgrid::server {

struct GridToken {
    std::string key_id;
    auth::GridIdentity identity;
    std::vector<std::string> audiences;
    std::vector<std::string> scopes;
    Timestamp expiry;
};

/// The gateway's own tokens and logins have no dots.
[[nodiscard]] inline bool is_grid_token(std::string_view token) {
    return std::ranges::count(token, '.') == 2;
}

// These two throw an Error of kind `forbidden` that gives the reason.
[[nodiscard]] GridToken read_grid_token(std::string_view text);
/// Checks its issuer, its audience and its expiry. `port` is that of the HTTPS endpoint.
void check_claims(const GridToken& token, const GridSettings& settings, std::uint16_t port, Timestamp now);

/// Returns what the token does not allow, given the rule that has matched it.
[[nodiscard]] std::set<auth::Scope> missing_scopes(const GridToken& token, const auth::MappingRule& rule);

/// Whether the JSON Web Key Set has the key with which the token says that it was signed.
[[nodiscard]] bool has_key(const std::string& key_set, const std::string& key_id);

}  // namespace htcgrid::server
