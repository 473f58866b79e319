// A delegation is a credential with a name that only its creator can use. The client asks for a certificate
// request, and sends back the proxy that it has signed for that key. It repeats both steps to renew the
// proxy.
#pragma once

#include "gram_adapter/store/credentials.hpp"
#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// The key of the delegation's credential. It throws if the name is malformed.
[[nodiscard]] std::string key_of_delegation(const auth::Caller& caller, const std::string& name);

/// Remembers the private key for which the client is to sign. Any earlier proxy of that name stays for now.
void begin_delegation(db::Connection& connection, const auth::Caller& caller, const std::string& name,
                      const auth::Key& key);
/// Throws an Error of kind `not_found` unless the delegation has been begun.
[[nodiscard]] auth::Key read_delegation_key(db::Connection& connection, const auth::Caller& caller,
                                            const std::string& name);

/// Stores a proxy with its key, or a token. Running tasks that have the delegation get it too.
void put_delegation(Database& database, const auth::Caller& caller, const std::string& name,
                    std::string_view credential, Timestamp expiry);

[[nodiscard]] std::vector<std::string> list_delegations(db::Connection& connection,
                                                        const auth::Caller& caller);

}  // namespace htcgrid::store
