// Checks a chain against a Globus CA directory: HASH.0 is a CA, HASH.r0 its revocation list if it has
// one, and HASH.signing_policy the names that it may sign for. Files are read for each check, so a
// change to them counts at once.
#pragma once

#include "libhtcgrid/auth/x509.hpp"

namespace htcgrid::auth {

struct VerifiedChain {
    std::string subject;  ///< The subject of the first certificate that is not a proxy.
    bool is_limited = false;
    Timestamp valid_until;
    /// The files that the check used, each with its stamp.
    std::vector<std::pair<fs::path, std::string>> file_stamps;

    /// Whether a new check would give the same result.
    [[nodiscard]] bool is_current() const;
};

/// A server may present a user's proxy, whose certificate is often marked as only for clients.
enum class Role { client, server };

/// Throws an Error of kind `forbidden` that gives the reason.
[[nodiscard]] VerifiedChain verify_chain(const Chain& chain, const fs::path& ca_directory,
                                         Role role = Role::client);

/// The hash by which a CA's files are named.
[[nodiscard]] std::string hashed_name(const Certificate& authority);

}  // namespace htcgrid::auth
