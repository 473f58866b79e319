#pragma once

#include <functional>
#include <string>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/db/hint.hpp"
#include "libhtcgrid/model/audit.hpp"

namespace htcgrid::store {

class Ledger;

/// One thread's connection to the task table.
class Database {
public:
    using Announce = std::function<void(const db::Hint&)>;

    Database(std::string conninfo, Announce announce, Duration stall_limit = db::default_stall_limit);

    [[nodiscard]] db::Connection& connection() { return connection_; }

    /// Runs `work` in one durable transaction, and publishes its hint after the commit. `work` may be run
    /// more than once.
    void change(const std::function<void(Ledger&)>& work);

    /// The audit log names this requester for whatever is changed from now on.
    void set_requester(Requester requester) { requester_ = std::move(requester); }
    [[nodiscard]] const Requester& requester() const { return requester_; }

    void announce(const db::Hint& hint) const { announce_(hint); }

private:
    db::Connection connection_;
    Announce announce_;
    Requester requester_;
    std::int64_t checked_session_ = 0;
};

}  // namespace htcgrid::store
