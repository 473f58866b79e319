#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <thread>

#include "controller/batch_site.hpp"
#include "controller/local_site.hpp"
#include "controller/planner.hpp"
#include "controller/revoked_user_cleanup.hpp"
#include "libhtcgrid/config/live_settings.hpp"
#include "libhtcgrid/store/leader_election.hpp"
#include "libhtcgrid/store/service_health.hpp"

namespace htcgrid::controller {

/// While it leads, keeps the partitions in step with the work, on a thread of its own. Each plan is stored
/// in one transaction that confirms the lead, so two controllers never order for the same tasks.
class Controller {
public:
    struct Options {
        BatchContext batch;
        LiveSettings settings;
        std::string holder;
        /// The constructor stores the local site, and with it the sites of the settings, before it returns.
        std::shared_ptr<LocalSite> local;
        bool evicts_outsiders = false;  ///< Whether the work of users outside htcgrid-users is ended.
        bool uses_batch_sites = true;   ///< A temporary gateway would be gone before its partitions came.
    };

    Controller(Options options, db::HintBus& hints);

    /// Cancels every batch job, and waits a while for them to go.
    void shut_down();

private:
    void run(const std::stop_token& stop);
    void run_pass();
    [[nodiscard]] bool renew_leadership();
    [[nodiscard]] PlannerInput read_planner_input();
    void apply_shares(PlannerInput& input);
    /// Returns whether it has changed any gang.
    [[nodiscard]] bool advance_gangs(const PlannerInput& input);
    void apply_plan(const Plan& plan);
    /// Returns null for a site whose launchers are started by hand.
    [[nodiscard]] std::shared_ptr<SiteManager> make_manager(const SiteInfo& site);
    void update_managers(const SiteSnapshot& snapshot);
    void do_housekeeping(const SiteSnapshot& snapshot);

    Options options_;
    db::HintBus& hints_;
    store::Database database_;
    db::Connection& connection_ = database_.connection();
    store::ServiceHealth health_{connection_, Outage::controller};
    store::LeaderElection election_;
    std::optional<RevokedUserCleanup> revoked_user_cleanup_;
    std::shared_ptr<const Settings> applied_settings_;  ///< Those whose sites were stored last.
    bool leads_ = false;
    bool is_idle_ = false;
    std::map<std::string, std::shared_ptr<SiteManager>> managers_;
    std::map<PartitionId, Clock::time_point> surplus_since_;
    std::map<PartitionGroup, std::int64_t> turns_;
    std::int64_t turn_ = 0;
    std::optional<Timestamp> run_times_mark_;
    std::atomic<bool> has_open_batch_site_ = false;  ///< Whether waiting tasks can lead to an order.
    std::atomic<bool> is_shutting_down_ = false;
    std::atomic<bool> has_shut_down_ = false;
    std::atomic<bool> has_partition_hint_ = false;
    db::HintWaiter hint_waiter_;
    std::jthread thread_;
};

}  // namespace htcgrid::controller
