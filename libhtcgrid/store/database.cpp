#include "libhtcgrid/store/database.hpp"

#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::store {

Database::Database(std::string conninfo, Announce announce, Duration stall_limit)
    : connection_{std::move(conninfo), stall_limit}, announce_{std::move(announce)} {}

void Database::change(const std::function<void(Ledger&)>& work) {
    db::Hint hint;
    connection_.transact([&] {
        Ledger ledger{connection_};
        work(ledger);
        ledger.settle();
        hint = std::move(ledger.hint());
    });
    announce(hint);
}

}  // namespace htcgrid::store
