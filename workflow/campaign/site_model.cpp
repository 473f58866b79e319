#include "workflow/campaign/site_model.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "workflow/coupled/allocation_job.hpp"

namespace htcgrid::workflow::campaign {
namespace {

Sites sites_for_component(const Campaign& campaign, std::size_t index, std::span<const SiteInfo> sites) {
    const Component& component = campaign.components[index];
    const int least = campaign.settings[index].sizes.front();
    Sites fitting;
    for (const ComponentPlacement& placement : placements_for(component, {}, sites)) {
        const auto queue = std::ranges::find(campaign.queues, placement.site->name, &SchedulerQueue::site);
        if (queue != campaign.queues.end() && queue->processors >= least)
            fitting.set(queue - campaign.queues.begin());
    }
    if (fitting.none())
        refuse(
            "component {} fits no queue: it needs {}, at a site of the campaign's where it may run and has "
            "its program",
            quote(component.name), count_of(least, "processor"));
    return fitting;
}

}  // namespace

SiteModel::SiteModel(const Campaign& campaign, std::span<const SiteInfo> sites) : model_{model_of(campaign)} {
    for (const SchedulerQueue& queue : campaign.queues) add_queue(campaign, queue, sites);
    Sites useful;
    int least = 0;
    for (std::size_t index = 0; index < model_.components.size(); ++index) {
        useful |= model_.components[index].sites = sites_for_component(campaign, index, sites);
        least += campaign.settings[index].sizes.front();
    }
    if (!best_layout(model_, useful))
        refuse("its components need {} in total at their smallest sizes, and do not fit on its sites",
               count_of(least, "processor"), Remedy{"ask for more processors there"});
    for (std::size_t queue = 0; queue < sites_.size(); ++queue) {
        if (!useful[queue])
            refuse("no component can run at site {}", quote(sites_[queue].name),
                   Remedy{"ask for more processors there, or leave the site out"});
    }
}

void SiteModel::add_queue(const Campaign& campaign, const SchedulerQueue& queue,
                          std::span<const SiteInfo> sites) {
    check_allocation_job({.site = queue.site}, sites);
    const SiteInfo& site = sites_.emplace_back(*std::ranges::find(sites, queue.site, &SiteInfo::name));
    const int nodes = (queue.processors - 1) / site.node.cores + 1;
    if (nodes > site.max_nodes.value_or(nodes))
        refuse("{} take {} nodes, and site {} gives a job {}", count_of(queue.processors, "processor"), nodes,
               quote(site.name), site.max_nodes.value_or(0));
    allocations_.push_back(
        {.cpus = (queue.processors - 1) / nodes + 1, .mode = NodeMode::co, .nodes = nodes});
    const Duration needed = campaign.grace + 2 * campaign.change;
    if (const Duration given = site.longest_task().value_or(needed); given < needed)
        refuse("an allocation at site {} has {} for a task, but 'grace' and twice 'change' add up to {}",
               quote(site.name), format_duration(given), format_duration(needed),
               Remedy{"raise the site's --time"});
}

ComponentPlacement SiteModel::placement(const Component& component, int queue) const {
    Component there = component;
    there.site.clear();
    return placements_for(there, {}, {&site(queue), 1}).front();
}

}  // namespace htcgrid::workflow::campaign
