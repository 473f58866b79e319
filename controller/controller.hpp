#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <thread>

#include "controller/batch_site.hpp"
#include "controller/evictor.hpp"
#include "controller/local_site.hpp"
#include "controller/planner.hpp"
#include "libhtcgrid/store/leader.hpp"
#include "libhtcgrid/store/presence.hpp"

namespace htcgrid::controller {

/// While it leads, keeps the partitions in step with the work, on a thread of its own. Each plan is stored
/// in one transaction that confirms the lead, so two controllers never order for the same tasks.
class Controller {
public:
    struct Options {
        BatchContext batch;
        Settings settings;
        std::string holder;
        std::optional<LocalSite> local;  ///< With the sites of the settings, it is in the database on return.
        bool evicts_outsiders = false;   ///< Whether the work of users outside htcgrid-users is ended.
    };

    Controller(Options options, db::HintBus& hints);

    /// Cancels every batch job, and waits a while for them to go.
    void wind_down();

private:
    void run(const std::stop_token& stop);
    void pass();
    [[nodiscard]] bool keep_lead();
    [[nodiscard]] Situation look();
    /// Says whether it has changed any.
    [[nodiscard]] bool tend_gangs(const Situation& situation);
    void carry_out(const Plan& plan);
    void staff_sites(const Estate& estate);
    void tidy(const Estate& estate);

    Options options_;
    db::HintBus& hints_;
    store::Database database_;
    db::Connection& connection_ = database_.connection();
    store::Presence presence_{connection_, Outage::controller};
    store::Candidacy candidacy_;
    std::optional<Evictor> evictor_;
    bool leads_ = false;
    bool is_idle_ = false;
    std::map<std::string, BatchSite> sites_;
    std::map<PartitionId, Clock::time_point> surplus_since_;
    std::map<Group, std::int64_t> turns_;
    std::int64_t turn_ = 0;
    std::optional<Timestamp> paces_mark_;
    std::atomic<bool> minds_work_ = false;  ///< Some site orders partitions for it.
    std::atomic<bool> is_winding_down_ = false;
    std::atomic<bool> has_wound_down_ = false;
    std::atomic<bool> has_partition_news_ = false;
    db::Doorbell doorbell_;
    std::jthread thread_;
};

}  // namespace htcgrid::controller
