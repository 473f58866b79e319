#include "libhtcgrid/store/database.hpp"

#include "libhtcgrid/store/audit.hpp"
#include "libhtcgrid/store/installation.hpp"
#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::store {

Database::Database(std::string conninfo, Announce announce, Duration stall_limit)
    : connection_{std::move(conninfo), stall_limit}, announce_{std::move(announce)} {}

void Database::change(const std::function<void(Ledger&)>& work) {
    // A new connection may lead to another server, which must be noticed before it numbers a job or claims a
    // task.
    if (const std::int64_t session = connection_.session(); session != checked_session_) {
        check_installation(connection_);
        checked_session_ = session;
    }
    db::Hint hint;
    connection_.transact([&] {
        Ledger ledger{connection_, requester_};
        work(ledger);
        ledger.flush();
        write_audit_entries(connection_, requester_, ledger.audit_events());
        hint = std::move(ledger.hint());
    });
    announce(hint);
}

}  // namespace htcgrid::store
