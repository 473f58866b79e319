#include "libhtcgrid/store/access.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/tokens.hpp"
#include "schemas/access.sql.hpp"
#include "schemas/grid_users.sql.hpp"

namespace htcgrid::store {

api::AccessList list_access(db::Connection& connection, const api::AccessFilter& filter) {
    api::AccessList list;
    for (db::Row row : connection.run(sql::list_access,
                                      filter.user ? std::optional{printable(*filter.user)} : std::nullopt)) {
        api::IssuedCredential one;
        row.read(one.kind, one.id, one.user, one.name, one.created, one.expires);
        if (filter.kind.value_or(one.kind) == one.kind && filter.id.value_or(one.id) == one.id)
            list.access.push_back(std::move(one));
    }
    return list;
}

api::AccessList revoke_access(Database& database, const api::AccessFilter& filter) {
    if (filter.id ? !filter.kind : !filter.user)
        refuse("name a user, or a kind and its number, such as: token 3");
    api::AccessList list = list_access(database.connection(), filter);
    // An assignment is no secret that could have been stolen, and its holder would lose sight of their jobs.
    if (!filter.kind)
        std::erase_if(list.access, [](const auto& one) { return one.kind == api::AccessKind::assignment; });
    if (list.access.empty() && filter.id) {
        fail(ErrorKind::not_found, "there is no {} {}", name_of(filter.kind.value_or(api::AccessKind::token)),
             *filter.id, Remedy{"see 'htcgrid admin access'"});
    }
    for (const api::IssuedCredential& one : list.access) {
        // Whatever else lets its holder act as the account would reach the next holder's jobs.
        if (one.kind == api::AccessKind::assignment)
            revoke_access(database, api::AccessFilter{.user = one.user});
        revoke_access(database, one);
    }
    return list;
}

void revoke_access(Database& database, const api::IssuedCredential& access) {
    database.change([&](Ledger& ledger) {
        switch (access.kind) {
            case api::AccessKind::token: revoke_token(ledger.connection(), access.user, access.id); break;
            case api::AccessKind::ticket:
                end_partition(ledger, PartitionId{access.id}, "its ticket was revoked");
                break;
            case api::AccessKind::login:
                ledger.connection().send(sql::remove_login_by_id, access.user, access.id);
                break;
            case api::AccessKind::assignment:
                ledger.connection().send(sql::end_account_assignment, access.user, access.id);
                break;
        }
        ledger.audit({.action = AuditAction::revoke,
                      .owner = access.user,
                      .detail = fmt::format("{} {}", name_of(access.kind), access.id)});
    });
}

}  // namespace htcgrid::store
