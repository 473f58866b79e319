// Has htcgrid-verify check the signatures of tokens and of VOMS attributes. Each function throws an Error of
// kind `forbidden` that gives the reason.
#pragma once

#include "libhtcgrid/auth/x509.hpp"
#include "server/identity/security_directory.hpp"

namespace htcgrid::server {

inline constexpr std::string_view verify_program = "htcgrid-verify";

void verify_token_signature(const std::string& token, const std::string& issuer, const std::string& key_set);

struct VerifiedRoles {
    std::vector<std::string> roles;
    Timestamp expiry;
};

/// The chain must have been verified, and have VOMS attributes.
[[nodiscard]] VerifiedRoles verify_roles(const auth::Chain& chain, const GridSecurity& security);

}  // namespace htcgrid::server
