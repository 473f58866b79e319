// Matches a campaign's queues and components with the gateway's sites. No I/O.
#pragma once

#include "workflow/campaign/layout.hpp"
#include "workflow/coupled/placement.hpp"

namespace htcgrid::workflow::campaign {

class SiteModel {
public:
    /// Throws, naming the unmet need, if a queue is unavailable or useless, or if the components fit nowhere.
    SiteModel(const Campaign& campaign, std::span<const SiteInfo> sites);

    [[nodiscard]] const PerformanceModel& model() const { return model_; }
    [[nodiscard]] const SiteInfo& site(int queue) const { return sites_.at(queue); }
    /// Returns what to ask for in that queue. `cpus` is the number of processors on each node.
    [[nodiscard]] const Resources& allocation(int queue) const { return allocations_.at(queue); }
    [[nodiscard]] ComponentPlacement placement(const Component& component, int queue) const;

private:
    void add_queue(const Campaign& campaign, const SchedulerQueue& queue, std::span<const SiteInfo> sites);

    std::vector<SiteInfo> sites_;
    std::vector<Resources> allocations_;
    PerformanceModel model_;
};

}  // namespace htcgrid::workflow::campaign
