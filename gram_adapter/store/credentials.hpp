// Delegated proxies. They are stored sealed, and a dispatcher opens one for each task that was given it.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/auth/caller.hpp"
#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

enum class CredentialId : std::int64_t {};

struct SealedProxy {
    std::string subject;
    std::string bytes;
    Timestamp expiry;
};

struct StoredCredential {
    CredentialId id{};
    std::string subject;
    Timestamp ends_at;
};

/// Stores a credential that ends when the proxy expires, and returns its key.
[[nodiscard]] std::string add_credential(db::Connection& connection, const std::string& owner,
                                         const SealedProxy& proxy);

/// Throws an Error of kind `not_found` unless the credential is the caller's.
[[nodiscard]] StoredCredential find_credential(db::Connection& connection, const auth::Caller& caller,
                                               const std::string& key);

/// Replaces the proxy, for running tasks too. Returns false if the credential is gone.
bool refresh_credential(db::Connection& connection, CredentialId credential, const SealedProxy& proxy);

/// Sets the termination time. Jobs that have the credential keep it until they end.
void end_credential_at(db::Connection& connection, CredentialId credential, Timestamp time);

struct CredentialUse {
    IndexRange tasks;
    std::string key;
};

void attach_credentials(db::Connection& connection, const auth::Caller& caller, JobId job,
                        const std::vector<CredentialUse>& uses);

}  // namespace htcgrid::store
