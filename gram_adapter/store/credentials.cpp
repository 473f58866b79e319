#include "gram_adapter/store/credentials.hpp"

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "schemas/credentials.sql.hpp"

namespace htcgrid::store {

std::string add_credential(db::Connection& connection, const std::string& owner, const SealedProxy& proxy) {
    std::string key = random_uuid();
    connection.run(sql::add_credential, key, owner, proxy.subject, db::bytea(proxy.bytes), proxy.expiry);
    return key;
}

StoredCredential find_credential(db::Connection& connection, const auth::Caller& caller,
                                 const std::string& key) {
    for (db::Row row : connection.run(sql::find_credential, printable(key))) {
        StoredCredential found;
        std::string owner;
        row.read(found.id, owner, found.subject, found.ends_at);
        if (caller.owns(owner, found.subject)) return found;
    }
    // The part after a slash is the gateway's own, and keeps different owners' names apart.
    fail(ErrorKind::not_found, "there is no delegated credential {}", quote(key.substr(0, key.find('/'))));
}

bool refresh_credential(db::Connection& connection, CredentialId credential, const SealedProxy& proxy) {
    return !connection.run(sql::refresh_credential, credential, db::bytea(proxy.bytes), proxy.expiry).empty();
}

void end_credential_at(db::Connection& connection, CredentialId credential, Timestamp time) {
    connection.run(sql::end_credential_at, credential, time);
}

void attach_credentials(db::Connection& connection, const auth::Caller& caller, JobId job,
                        const std::vector<CredentialUse>& uses) {
    if (uses.empty()) return;
    connection.run(sql::attach_credentials, job,
                   db::column(uses, [](const CredentialUse& use) { return use.tasks.first; }),
                   db::column(uses, [](const CredentialUse& use) { return use.tasks.last; }),
                   db::column(uses, [&](const CredentialUse& use) {
                       return find_credential(connection, caller, use.key).id;
                   }));
}

}  // namespace htcgrid::store
