// Of the copies of a service, one leads. The lead is a lease by the database's clock, so it passes on from
// a copy that is frozen or cut off as well as from one that is dead.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

class LeaderElection {
public:
    /// A holder that keeps its name across a restart leads again at once.
    LeaderElection(db::Connection& connection, std::string role, std::string holder, Duration lease)
        : connection_{connection}, role_{std::move(role)}, holder_{std::move(holder)}, lease_{lease} {}
    LeaderElection(const LeaderElection&) = delete;
    LeaderElection& operator=(const LeaderElection&) = delete;
    /// Resigns, if the database answers.
    ~LeaderElection();

    /// Takes or keeps the lead if it can. Call it at least once in each `interval`.
    [[nodiscard]] bool leads();
    [[nodiscard]] Duration interval() const { return lease_ / 4; }

    /// Call this within a transaction. Returns whether nobody else has led since `leads`. If so, nobody will
    /// before the commit.
    [[nodiscard]] bool confirm();

private:
    db::Connection& connection_;
    std::string role_;
    std::string holder_;
    Duration lease_;
    std::optional<std::int64_t> term_;
    Clock::time_point renewed_;
};

/// Returns a holder name that no other process has.
[[nodiscard]] std::string unique_holder();

}  // namespace htcgrid::store
