// Checks a chain against a Globus CA directory: HASH.0 is a CA, HASH.r0 its revocation list if it has
// one, and HASH.signing_policy the names that it may sign for. Files are read for each check, so a
// change to them counts at once.
#pragma once

#include "libhtcgrid/identity/x509.hpp"

namespace htcgrid::identity {

struct VerifiedChain {
    std::string subject;  ///< Of its first certificate that is no proxy.
    bool is_limited = false;
    Timestamp good_until;
    std::vector<std::pair<fs::path, std::string>> evidence;  ///< The files that were used, and their stamps.

    /// Whether a new check could come out no differently.
    [[nodiscard]] bool still_holds() const;
};

/// A server may show a user's proxy, whose certificate is often marked as for clients alone.
enum class Role { client, server };

/// Throws an Error of kind `forbidden` that gives the reason.
[[nodiscard]] VerifiedChain verify_chain(const Chain& chain, const fs::path& ca_directory,
                                         Role role = Role::client);

/// What the files of a CA are named by.
[[nodiscard]] std::string hashed_name(const Certificate& authority);

}  // namespace htcgrid::identity
