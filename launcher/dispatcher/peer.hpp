#pragma once

#include <map>
#include <set>
#include <string>

#include "launcher/dispatcher/bad_node_detector.hpp"
#include "launcher/dispatcher/matcher.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid::dispatcher {

/// What a dispatcher remembers of a connected launcher. All of it is rebuilt when the launcher reconnects.
class Peer {
public:
    Peer(const store::JoinedLauncher& joined_launcher, Clock::time_point now);

    [[nodiscard]] const store::LauncherSession& session() const { return session_; }
    [[nodiscard]] bool takes_tasks(Clock::time_point now) const {
        return takes_tasks_ && !is_paused_ && !detectors_.at(std::nullopt).is_suspended(now);
    }
    [[nodiscard]] bool is_idle() const { return held_.empty() && awaited_results_.empty(); }
    [[nodiscard]] bool is_paused() const { return is_paused_; }
    [[nodiscard]] bool has_room() const {
        return used_.cores - lent_cores_ < offer_.node.cores || prefetch_ > 0;
    }
    [[nodiscard]] const Drain* drain_in(const DrainList& drains) const {
        return drains.find(offer_.site, host_);
    }
    /// On a shared node each owner's failures are judged apart, so that no user can get it quarantined alone.
    /// The key is absent for the whole node.
    using Detectors = std::map<std::optional<std::string>, BadNodeDetector>;
    [[nodiscard]] Detectors& bad_node_detectors() { return detectors_; }
    [[nodiscard]] bool is_shared() const { return !offer_.group.owner; }
    [[nodiscard]] bool serves_commands() const { return offer_.site == allocation_site; }
    void set_command_sites(std::string sites) { offer_.command_sites = std::move(sites); }
    [[nodiscard]] Clock::time_point last_heard() const { return last_heard_; }
    [[nodiscard]] AvailableLauncher availability(Clock::time_point now) const;
    void add_held_cores_to(ShareState& shares) const;
    /// Takes the cores of tasks that wait for other tasks off their limits, or they could wait for ever.
    void credit_lent_cores(ShareState& shares) const;
    void list_tasks(google::protobuf::RepeatedPtrField<wire::AttemptId>& attempts) const;

    void apply_report(const wire::Report& report, Clock::time_point now);
    void assign(const AttemptKey& attempt, int group_number, const std::string& owner,
                const std::string& project, const Resources& resources);
    void stop_assigning() { takes_tasks_ = false; }

    [[nodiscard]] bool has_job(JobId job) const { return known_jobs_.contains(job); }
    void note_job_sent(JobId job) { known_jobs_.insert(job); }
    /// Once the launcher has cached many jobs, orders it to forget those of which it has no task.
    void prune_jobs(wire::Orders& orders);

private:
    using OwnerAndProject = std::pair<std::string, std::string>;
    struct HeldTask {
        OwnerAndProject payer;
        ResourceSet size;
        int group_number = 0;
        std::vector<int> devices{};  ///< They are a guess until the launcher has reported the start.
    };

    void note_devices(const wire::Start& start);

    /// Frees the attempt's slot, and returns its task unless the slot was already free.
    std::optional<HeldTask> release(const wire::AttemptId& attempt);
    void judge(const wire::Result& result, const HeldTask& task, Clock::time_point now);

    store::LauncherSession session_;
    Offer offer_;
    std::string host_;
    Clock::time_point admitted_;
    Clock::time_point last_heard_;
    std::map<AttemptKey, HeldTask> held_;
    /// The attempts whose slots are free, and whose results have yet to come. They can still be cancelled.
    std::set<AttemptKey> awaited_results_;
    std::map<OwnerAndProject, int> cores_by_payer_;
    std::vector<HeldTask> lending_;
    ResourceSet used_;
    int lent_cores_ = 0;  ///< Of the cores in use, those of tasks that wait for other tasks.
    DeviceUse devices_;
    int prefetch_ = 0;
    bool takes_tasks_ = true;
    bool is_paused_ = false;
    std::set<JobId> known_jobs_;
    Detectors detectors_{{std::nullopt, {}}};
};

}  // namespace htcgrid::dispatcher
