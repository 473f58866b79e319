// The one job that a campaign keeps in each queue. Its task is agent.sh.
#pragma once

#include "libhtcgrid/api/gateway.hpp"
#include "libhtcgrid/model/campaign_report.hpp"
#include "workflow/campaign/strategy.hpp"
#include "workflow/campaign/terrain.hpp"

namespace htcgrid::workflow::campaign {

/// How often the director and the agents look for news.
[[nodiscard]] Duration beat_of(const Campaign& campaign);

class Posts {
public:
    /// It keeps `report.queues` up to date, and cancels the jobs at sites that the campaign no longer has.
    Posts(api::Gateway& gateway, const Campaign& campaign, const Terrain& terrain, CampaignReport& report);

    void look();
    [[nodiscard]] std::vector<Standing::Post> standing() const;
    /// Those where allocations have not failed too often.
    [[nodiscard]] Sites hopeful() const;

    /// Not while it pauses after a failure.
    void submit(int queue, const std::string& directory);
    void release(int queue);
    void release_all();
    /// It is not used for a while.
    void note_unreachable(int queue);

    [[nodiscard]] bool is_alive(int queue, JobId job) const;
    [[nodiscard]] const std::vector<std::string>& addresses(int queue) const {
        return posts_.at(queue).addresses;
    }
    /// What its agent has said of that component's end: the same as the .end file, or nothing.
    [[nodiscard]] std::string end_of(int queue, int leg, const std::string& name) const;

private:
    struct Post {
        bool has_job = false;    // Or its batch job has yet to leave the queue.
        bool has_ended = false;  // Its job has.
        std::optional<Duration> time_left;
        std::string said;
        std::vector<std::string> addresses;
        int failures = 0;
        Clock::time_point pause_end;
        Clock::time_point unreachable_until;
    };

    void look_at(Post& post, CampaignQueue& queue, JobId job, std::span<const PartitionInfo> partitions);
    void note_failure(Post& post, CampaignQueue& queue, std::string why) const;

    api::Gateway& gateway_;
    const Campaign& campaign_;
    const Terrain& terrain_;
    CampaignReport& report_;
    std::vector<Post> posts_;
};

}  // namespace htcgrid::workflow::campaign
