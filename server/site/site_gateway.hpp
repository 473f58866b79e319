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
    SiteGateway(const LiveSettings& settings, Secrets secrets, db::HintBus& hints);

    /// Reacts to new settings, to a renewed host certificate and to a change of leader. Returns how soon to
    /// call it again.
    Duration reconcile();

private:
    void open_grid_listeners();
    void reconcile_notifier();

    LiveSettings settings_;
    std::string conninfo_ = settings_->service.database;
    Secrets secrets_;
    db::HintBus& hints_;
    ApiContext api_;
    db::Connection connection_{conninfo_};
    store::LeaderElection election_;
    std::optional<RoleLock> socket_lock_;
    std::optional<Gateway> socket_;
    std::unique_ptr<Gateway> https_;
    std::unique_ptr<ProtocolPort> gatekeeper_;
    // These three say what the grid listeners were opened with.
    std::string stamp_;
    std::uint16_t https_port_ = 0;
    std::optional<std::uint16_t> gram_port_;
    std::shared_ptr<void> notifier_;
    std::jthread reaper_;
    std::jthread child_job_submitter_;
    std::jthread expiry_;
    std::jthread mailer_;
    std::jthread item_mover_;
    log::RateLimitedWarning warn_;
};

}  // namespace htcgrid::server
