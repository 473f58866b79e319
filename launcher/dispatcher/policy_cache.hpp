#pragma once

#include "libhtcgrid/model/share_state.hpp"
#include "libhtcgrid/store/claim.hpp"
#include "libhtcgrid/store/drains.hpp"

namespace htcgrid::dispatcher {

/// A dispatcher's copy of the drains and the shares. Each round asks for their version, so a change applies
/// to every round that begins after it.
class PolicyCache {
public:
    /// Asks for the version, without waiting for the answer.
    void request(db::Connection& connection);
    /// Call this once the connection has been waited for.
    void update(db::Connection& connection);
    /// Deadlines pass and use decays without a new version, so the copy is also dropped at each tick.
    void expire();

    [[nodiscard]] const DrainList& drains() const { return drains_; }

    /// Returns the shares of these jobs. If a limit on running tasks applies to one, it locks the limits and
    /// charges what is running.
    [[nodiscard]] ShareState shares_for(db::Connection& connection, std::span<const store::RunnableJob> jobs,
                                        Duration half_life);

private:
    store::GatewayPolicy policy_;
    std::optional<std::int64_t> version_;  // That of `drains_`.
    DrainList drains_;
    std::shared_ptr<ShareTable> table_;
};

}  // namespace htcgrid::dispatcher
