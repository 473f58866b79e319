// A campaign keeps one job in each queue, to hold an allocation. Its task, the agent, is agent.sh.
#pragma once

#include "libhtcgrid/client/gateway.hpp"
#include "workflow/campaign/site_model.hpp"
#include "workflow/campaign/strategy.hpp"
#include "workflow/campaign_report.hpp"

namespace htcgrid::workflow::campaign {

/// The start of the key of each job that holds one of a campaign's allocations.
inline constexpr std::string_view allocation_key_prefix = "campaign-post:";

/// Returns how often the director and the agents poll.
[[nodiscard]] Duration poll_interval(const Campaign& campaign);

/// Cancels the campaign's jobs in all queues, even those that the report does not list. Returns how many were
/// not already ending.
int cancel_all_agents(api::Gateway& gateway, const CampaignReport& report);

class AgentJobs {
public:
    /// This object keeps `report.queues` up to date. It cancels jobs at sites that the campaign no longer
    /// has.
    AgentJobs(api::Gateway& gateway, const Campaign& campaign, const SiteModel& site_model,
              CampaignReport& report);

    void poll();
    [[nodiscard]] std::vector<CampaignSnapshot::QueueState> snapshot() const;
    /// Returns the sites where allocations have not failed too often.
    [[nodiscard]] Sites viable() const;
    /// Returns the viable sites that are not set aside after a failed leg.
    [[nodiscard]] Sites usable_now() const;

    /// Submits an agent to the queue, unless the queue is in backoff after a failure.
    void submit(int queue, const std::string& directory);
    void release(int queue);
    void release_all();
    /// Records that a leg has failed at this site. The site is set aside for a while if it is unreachable, or
    /// if legs fail there repeatedly and the campaign can do without it.
    void note_failed_leg(int queue, const std::string& why, bool is_unreachable, bool is_spare);
    void note_saved_leg(int queue) { leg_failures_.at(queue) = {}; }

    [[nodiscard]] bool is_alive(int queue, JobId job) const;
    [[nodiscard]] const std::vector<std::string>& addresses(int queue) const {
        return agents_.at(queue).addresses;
    }
    /// Returns the agent's report of that component's end, which equals the .end file, or an empty string.
    [[nodiscard]] std::string end_of(int queue, int leg, const std::string& name) const;

private:
    struct Agent {
        bool has_job = false;                  // It stays true until the batch job leaves the queue.
        bool has_ended = false;                // Whether the agent's job has ended.
        std::optional<Clock::time_point> end;  // When the allocation ends, if it is running.
        std::string output;
        std::vector<std::string> addresses;
        int failures = 0;
        Clock::time_point backoff_until;
    };

    /// The failures of legs at a site, over all its allocations.
    struct LegFailures {
        int failed_legs = 0;
        Clock::time_point set_aside_until;
        std::string why;
    };

    void poll_agent(Agent& agent, CampaignQueue& queue, JobId job, std::span<const PartitionInfo> partitions);
    void note_failure(Agent& agent, CampaignQueue& queue, std::string why) const;

    api::Gateway& gateway_;
    const Campaign& campaign_;
    const SiteModel& site_model_;
    CampaignReport& report_;
    std::vector<Agent> agents_;
    std::vector<LegFailures> leg_failures_;
};

}  // namespace htcgrid::workflow::campaign
