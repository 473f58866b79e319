#include "gram_adapter/store/delegations.hpp"

#include "gram_adapter/store/grid_jobs.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "schemas/credentials.sql.hpp"

namespace htcgrid::store {
namespace {

std::string delegation_suffix(const auth::Caller& caller) {
    return "/" + sha256(caller.account() + ":" + caller.subject);
}

}  // namespace

std::string key_of_delegation(const auth::Caller& caller, const std::string& name) {
    if (name.empty() || std::ssize(name) > limits::label_bytes || !is_alphanumeric(name, "._-"))
        refuse("the name of a delegation is letters, digits and . - _, and {} is not", quote(name));
    return name + delegation_suffix(caller);
}

void begin_delegation(db::Connection& connection, const auth::Caller& caller, const std::string& name,
                      const auth::Key& key) {
    connection.run(sql::begin_delegation, key_of_delegation(caller, name), caller.account(), caller.subject,
                   db::bytea(seal_bytes(auth::to_pem(key))));
}

auth::Key read_delegation_key(db::Connection& connection, const auth::Caller& caller,
                              const std::string& name) {
    const db::Rows rows = connection.run(sql::read_delegation_key, key_of_delegation(caller, name));
    if (rows.empty()) fail(ErrorKind::not_found, "no delegation {} has been begun", quote(name));
    return auth::read_key(open_bytes(rows.front().next<std::string_view>(), "the delegation's key"));
}

void put_delegation(Database& database, const auth::Caller& caller, const std::string& name,
                    std::string_view credential, Timestamp expiry) {
    database.connection().run(sql::put_delegation, key_of_delegation(caller, name), caller.account(),
                              caller.subject, db::bytea(seal_bytes(credential)), expiry);
    announce_termination(database, expiry);
}

std::vector<std::string> list_delegations(db::Connection& connection, const auth::Caller& caller) {
    const std::string suffix = delegation_suffix(caller);
    std::vector<std::string> names;
    for (const std::string& key : connection.run(sql::list_delegations, caller.account(), caller.subject)
                                      .first_column<std::string>()) {
        if (key.ends_with(suffix)) names.push_back(key.substr(0, key.size() - suffix.size()));
    }
    return names;
}

}  // namespace htcgrid::store
