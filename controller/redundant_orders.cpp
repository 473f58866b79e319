#include "controller/redundant_orders.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/model/forecast.hpp"

namespace htcgrid::controller {
namespace {

/// An order at a second site must be predicted to save at least this much.
constexpr Duration minimum_gain = std::chrono::minutes{1};

bool is_running(const Supply& supply) {
    return supply.partition != nullptr && supply.partition->joined > 0;
}

Duration remaining_turnaround(const CapacityNeed& need, const SiteInfo& site,
                              const PartitionInfo* partition) {
    if (site.problem) return Duration::max();
    const Forecast fresh = forecast(site, need.demand, need.run_times);
    if (partition == nullptr) return fresh.turnaround();
    return partition->run_time ? fresh.run : after_waiting(fresh, partition->age).turnaround();
}

}  // namespace

std::vector<Supply> supplies_counted_at(const std::string& site, std::span<const Supply> supplies) {
    std::vector<Supply> seen;
    std::ranges::copy_if(supplies, std::back_inserter(seen), [&](const Supply& supply) {
        return is_running(supply) || supply.offer.site == site;
    });
    return seen;
}

std::vector<const SiteInfo*> redundant_sites(const CapacityNeed& need,
                                             std::span<const SiteInfo* const> candidates,
                                             std::span<const SiteInfo> sites,
                                             std::span<const Supply> supplies) {
    if (need.is_race) return {candidates.begin(), candidates.end()};
    std::set<std::string> queued_at;
    Duration best = Duration::max();
    for (const Supply& supply : supplies) {
        if (is_running(supply) || !supply.accepts(need.demand)) continue;
        queued_at.insert(supply.offer.site);
        const SiteInfo& site = *std::ranges::find(sites, supply.offer.site, &SiteInfo::name);
        best = std::min(best, remaining_turnaround(need, site, supply.partition));
    }
    std::vector<const SiteInfo*> chosen;
    if (queued_at.empty()) return chosen;
    best -= minimum_gain;
    for (const SiteInfo* const site : candidates) {
        if (queued_at.contains(site->name)) continue;
        if (const Duration turnaround = remaining_turnaround(need, *site, nullptr); turnaround < best) {
            best = turnaround;
            chosen = {site};
        }
    }
    return chosen;
}

}  // namespace htcgrid::controller
