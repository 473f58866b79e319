#pragma once

#include <optional>
#include <thread>

#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/store/leader_election.hpp"
#include "server/endpoints/protocol_port.hpp"
#include "server/service_setup.hpp"

namespace htcgrid::server {

/// The gateway of site mode: a socket for every account of its host, and the grid listeners. Of all its
/// copies, one also sends the notifications and ends the grid resources.
class SiteGateway {
public:
    SiteGateway(const Settings& settings, Secrets secrets, db::HintBus& hints);

    /// Reacts to a renewed host certificate and to a change of leader. Returns how soon to call it again.
    Duration reconcile();

private:
    void open_grid_listeners(const GridSecurity& security);

    ServiceSettings service_;
    Secrets secrets_;
    db::HintBus& hints_;
    ApiContext api_;
    db::Connection connection_{service_.database};
    store::LeaderElection election_;
    std::optional<RoleLock> socket_lock_;
    std::optional<Gateway> socket_;
    std::optional<Gateway> https_;
    std::optional<ProtocolPort> gatekeeper_;
    std::string certificate_stamp_;
    std::shared_ptr<void> notifier_;
    std::jthread reaper_;
    std::jthread child_job_submitter_;
    std::jthread expiry_;
    std::jthread mailer_;
    std::jthread item_mover_;
    log::RateLimitedWarning warn_;
};

}  // namespace htcgrid::server
