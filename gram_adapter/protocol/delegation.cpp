#include "gram_adapter/protocol/delegation.hpp"

#include "gram_adapter/protocol/proxy_key_cache.hpp"
#include "libhtcgrid/auth/issue.hpp"
#include "libhtcgrid/auth/trust.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::gram {

std::string request_proxy(db::Connection& connection, const auth::Caller& caller, const std::string& name) {
    static ProxyKeyCache keys;
    const auth::Key key = keys.key_for(caller.subject, caller.account());
    store::begin_delegation(connection, caller, name, key);
    return auth::certificate_request_pem(key);
}

void accept_proxy(store::Database& database, const auth::Caller& caller, const std::string& name,
                  std::string_view pem, const std::optional<fs::path>& ca_directory) {
    const auth::Key key = store::read_delegation_key(database.connection(), caller, name);
    const auth::Chain chain = auth::read_chain(pem);
    if (chain.empty() || std::ssize(chain) > limits::chain_certificates ||
        !auth::proxy_rights(chain.front()) || !auth::is_for_key(chain.front(), key))
        refuse("that is not a proxy for the key in this delegation's certificate request");
    if (auth::expiry_of(chain) < time_now())
        refuse("the delegated proxy has expired", Remedy{"make a new one"});
    // The holder of a token may bring a proxy from a CA that only their storage servers trust.
    if (ca_directory && caller.subject.starts_with('/')) {
        if (const std::string signer = auth::verify_chain(chain, *ca_directory).subject;
            signer != caller.subject)
            fail(ErrorKind::forbidden, "it is a proxy of {}, who alone may delegate it", quote(signer));
    }
    store::put_delegation(database, caller, name, auth::to_pem(auth::Credential{chain, key}),
                          auth::expiry_of(chain));
}

}  // namespace htcgrid::gram
