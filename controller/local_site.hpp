#pragma once

#include <map>
#include <vector>

#include "controller/site_manager.hpp"
#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/config/ticket.hpp"

namespace htcgrid::controller {

/// The site that is this machine. A partition is one launcher, in a session of its own so that it outlives
/// the server.
class LocalSite final : public SiteManager {
public:
    /// `offered` has the cores and named resources that the user has chosen. `ticket` holds the dispatcher's
    /// address. It is also written to the tickets of launchers from before a restart, in case the dispatcher
    /// has moved.
    LocalSite(Home home, const Settings& settings, const ResourceSet& offered, Ticket ticket);

    [[nodiscard]] const SiteInfo& info() const { return info_; }

    [[nodiscard]] bool is_current(const SiteInfo& /*site*/) const override { return true; }
    void reconcile(store::Database& database, const SiteInfo& site, const SiteSnapshot& snapshot,
                   std::span<const CapacityNeed> needs) override;
    void shut_down() override {}  // The server stops the launchers last, with stop_local_launchers.

private:
    [[nodiscard]] fs::path directory_of(PartitionId partition) const;
    void start(store::Database& database, const PartitionGroup& group);
    [[nodiscard]] pid_t start_launcher(const Ticket& ticket) const;
    void cancel(PartitionId partition);
    void end(store::Database& database, PartitionId partition, const std::string& note, bool is_fault);

    Home home_;
    SiteInfo info_;
    Ticket ticket_;
    Duration exit_timeout_;
    bool has_tried_ = false;
    std::map<PartitionId, Clock::time_point> cancelled_;
};

[[nodiscard]] std::vector<pid_t> local_launchers(const Home& home);

/// Stops the launchers and waits for them. If a dispatcher still runs, they hand their tasks back first.
void stop_local_launchers(const Home& home, const Settings& settings);

}  // namespace htcgrid::controller
