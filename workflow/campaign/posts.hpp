// The one job that a campaign keeps in each queue. Its task is agent.sh.
#pragma once

#include "libhtcgrid/api/gateway.hpp"
#include "libhtcgrid/model/campaign_report.hpp"
#include "workflow/campaign/strategy.hpp"
#include "workflow/campaign/terrain.hpp"

namespace htcgrid::workflow::campaign {

/// How often the director and the agents look for news.
[[nodiscard]] Duration beat_of(const Campaign& campaign);

/// Cancels the campaign's jobs in all queues, whatever the report knows of them. Returns how many were not
/// ending already.
int release_every_post(api::Gateway& gateway, const CampaignReport& report);

class Posts {
public:
    /// It keeps `report.queues` up to date, and cancels the jobs at sites that the campaign no longer has.
    Posts(api::Gateway& gateway, const Campaign& campaign, const Terrain& terrain, CampaignReport& report);

    void look();
    [[nodiscard]] std::vector<Standing::Post> standing() const;
    /// Those where allocations have not failed too often.
    [[nodiscard]] Sites hopeful() const;
    /// Those of them that are not set aside.
    [[nodiscard]] Sites trusted() const;

    /// Not while it pauses after a failure.
    void submit(int queue, const std::string& directory);
    void release(int queue);
    void release_all();
    /// A leg has failed there. If it cannot be reached, or that happens again and the campaign could do
    /// without it, it is set aside for a while.
    void note_failed_leg(int queue, const std::string& why, bool is_unreachable, bool is_spare);
    void note_saved_leg(int queue) { records_.at(queue) = {}; }

    [[nodiscard]] bool is_alive(int queue, JobId job) const;
    [[nodiscard]] const std::vector<std::string>& addresses(int queue) const {
        return posts_.at(queue).addresses;
    }
    /// What its agent has said of that component's end: the same as the .end file, or nothing.
    [[nodiscard]] std::string end_of(int queue, int leg, const std::string& name) const;

private:
    struct Post {
        bool has_job = false;                  // Or its batch job has yet to leave the queue.
        bool has_ended = false;                // Its job has.
        std::optional<Clock::time_point> end;  // Of its allocation, while that runs.
        std::string said;
        std::vector<std::string> addresses;
        int failures = 0;
        Clock::time_point pause_end;
    };

    /// How legs have fared at a site, over all its allocations.
    struct Record {
        int failed_legs = 0;
        Clock::time_point aside_until;
        std::string why;
    };

    void look_at(Post& post, CampaignQueue& queue, JobId job, std::span<const PartitionInfo> partitions);
    void note_failure(Post& post, CampaignQueue& queue, std::string why) const;

    api::Gateway& gateway_;
    const Campaign& campaign_;
    const Terrain& terrain_;
    CampaignReport& report_;
    std::vector<Post> posts_;
    std::vector<Record> records_;
};

}  // namespace htcgrid::workflow::campaign
