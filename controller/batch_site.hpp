// Carries out the planner's orders at one batch scheduler, on a thread of its own, so that a scheduler that
// hangs holds up no other.
//
// An order is in the database before it is submitted, and is submitted at most once. If the outcome is in
// doubt, its job is looked for by its tag. One listing for each account covers all partitions, and a failed
// listing says nothing about them. A job is cancelled only straight after a listing that shows it with its
// partition's tag.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <thread>

#include "controller/scheduler_client.hpp"
#include "controller/site_manager.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/hint_waiter.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::controller {

struct BatchContext {
    std::string conninfo;
    BatchPaths paths;
    std::string certificate;  ///< The dispatchers' TLS certificate.
    /// Returns the dispatchers' addresses as that site's nodes reach them. It is thread-safe, and may throw.
    std::function<std::vector<Address>(const SiteDefinition&)> dispatchers;
    /// In site mode most partitions are their owners', and a scheduler's answer to our account says nothing
    /// of those.
    bool submits_as_itself = false;
};

class BatchSite final : public SiteManager {
public:
    BatchSite(SiteDefinition site, BatchContext context, db::HintBus& hints);
    BatchSite(const BatchSite&) = delete;
    BatchSite& operator=(const BatchSite&) = delete;
    ~BatchSite() override;

    [[nodiscard]] bool is_current(const SiteInfo& site) const override { return site.definition == site_; }
    void reconcile(store::Database& database, const SiteInfo& site, const SiteSnapshot& snapshot,
                   std::span<const CapacityNeed> needs) override;
    void shut_down() override { cancels_busy_partitions_ = true; }

private:
    /// After a change the scheduler is asked soon, and then ever less often.
    struct Schedule {
        Clock::time_point next;
        Duration pause{};
    };

    struct PartitionTracking {
        int absences = 0;
        int launchers = 0;
        std::optional<Clock::time_point> cancel_at;
        bool is_cancel_due = false;  ///< The next listing that shows its job leads to a cancellation.
        bool was_cancelled = false;
    };

    void run();
    void step();
    void check();
    [[nodiscard]] SiteInfo ask_about_site(const SiteInfo& known);
    [[nodiscard]] std::vector<Address> dispatcher_addresses();
    void maintain_tunnel(bool is_needed);
    void submit(PartitionInfo& partition);
    void cancel_if_due(const PartitionInfo& partition);
    void cancel(const PartitionInfo& partition, const BatchJob& job);
    void poll(const std::string& account);
    void poll_drained_nodes(bool has_launchers);
    void handle_listing_failure(const std::string& account, const Error& error);
    void update_from_listing(const PartitionInfo& partition, const BatchJob* job);
    void end(const PartitionInfo& partition, const BatchJob* job, std::string log_tail);
    void cancel_strays(const std::string& account, std::span<const BatchJob> jobs);
    [[nodiscard]] std::vector<PartitionInfo> read_partitions();
    void poll_soon(const std::string& account);
    void back_off(Schedule& schedule) const;
    void set_problem(const std::optional<std::string>& problem);

    SiteDefinition site_;
    BatchContext context_;
    std::stop_source stop_;
    SchedulerClient scheduler_{site_, context_.paths, stop_.get_token()};
    store::Database database_;
    db::Connection& connection_ = database_.connection();
    /// It is empty once the scheduler has passed the check.
    std::optional<Schedule> check_ = Schedule{};
    Schedule next_tunnel_;
    Clock::time_point next_drain_poll_;
    std::optional<std::map<std::string, std::string>> drained_nodes_;  ///< As they were last stored.
    std::map<std::string, Schedule> polls_;
    std::map<PartitionId, PartitionTracking> tracking_;
    /// Until when each account is listed for a job that has vanished, and may yet turn up.
    std::map<std::string, Clock::time_point> watched_accounts_;
    std::atomic<bool> wants_check_ = false;
    std::atomic<bool> cancels_busy_partitions_ = false;
    log::RateLimitedWarning warn_;
    db::HintWaiter hint_waiter_;
    std::jthread thread_;
};

}  // namespace htcgrid::controller
