// Carries out the planner's orders at one batch scheduler, on a thread of its own, so that a scheduler that
// hangs holds up no other.
//
// An order is in the database before it is submitted, and is submitted at most once. After any doubt its job
// is looked for by its tag. One listing for each account covers all partitions, and a failed one is no news.
// A job is cancelled only straight after a listing that shows it with its partition's tag.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>
#include <thread>

#include "controller/clerk.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/doorbell.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::controller {

struct BatchContext {
    std::string conninfo;
    Places places;
    std::string certificate;  ///< The dispatchers'.
    /// As that site's nodes can reach them. For any thread; it may throw.
    std::function<std::vector<Address>(const SiteDefinition&)> dispatchers;
};

class BatchSite {
public:
    BatchSite(SiteDefinition site, BatchContext context, db::HintBus& hints);
    BatchSite(const BatchSite&) = delete;
    BatchSite& operator=(const BatchSite&) = delete;
    ~BatchSite();

    [[nodiscard]] const SiteDefinition& definition() const { return site_; }
    /// It has been defined anew, though just as before.
    void check_again() { wants_check_ = true; }
    /// From now on a draining partition is cancelled even while it has tasks.
    void hurry() { is_hurried_ = true; }

private:
    /// After a change the scheduler is asked soon, and then ever less often.
    struct Schedule {
        Clock::time_point next;
        Duration pause{};
    };

    struct Memory {
        int absences = 0;
        int launchers = 0;
        std::optional<Clock::time_point> cancel_at;
        bool is_cancel_due = false;  ///< The next listing that shows its job leads to a cancellation.
        bool was_cancelled = false;
    };

    void run();
    void step();
    void check();
    [[nodiscard]] std::vector<Address> way_for_launchers();
    void keep_tunnel(bool is_needed);
    void submit(PartitionInfo& partition);
    void cancel_if_due(const PartitionInfo& partition);
    void cancel(const PartitionInfo& partition, const BatchJob& job);
    void poll(const std::string& account);
    void go_without_news(const std::string& account, const Error& error);
    void follow(const PartitionInfo& partition, const BatchJob* job);
    void end(const PartitionInfo& partition, const BatchJob* job, std::string last_words);
    void cancel_strays(const std::string& account, std::span<const BatchJob> jobs);
    [[nodiscard]] std::vector<PartitionInfo> read_partitions();
    void expect_news(const std::string& account);
    void put_off(Schedule& schedule) const;
    void set_problem(const std::optional<std::string>& problem);

    SiteDefinition site_;
    BatchContext context_;
    std::stop_source stop_;
    Clerk clerk_{site_, context_.places, stop_.get_token()};
    store::Database database_;
    db::Connection& connection_ = database_.connection();
    std::optional<Schedule> check_ = Schedule{};  ///< Until the scheduler has answered well.
    Schedule next_tunnel_;
    std::map<std::string, Schedule> polls_;
    std::map<PartitionId, Memory> memories_;
    /// Until when each account is listed for a job that has vanished, and may yet turn up.
    std::map<std::string, Clock::time_point> watched_accounts_;
    std::atomic<bool> wants_check_ = false;
    std::atomic<bool> is_hurried_ = false;
    log::Complaint complain_;
    db::Doorbell doorbell_;
    std::jthread thread_;
};

}  // namespace htcgrid::controller
