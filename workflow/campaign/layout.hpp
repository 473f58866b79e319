// Chooses where each component of a campaign runs, and on how many processors. No I/O.
//
// A unit time is the seconds that one unit of progress takes. Coupled components advance as slowly as the
// slowest, and each connection between two sites adds its cost.
#pragma once

#include <bitset>

#include "workflow/campaign/description.hpp"

namespace htcgrid::workflow::campaign {

/// A set of sites, by their positions among the campaign's queues.
using Sites = std::bitset<max_queues>;

struct SiteAssignment {
    int site = 0;
    int processors = 0;
    friend bool operator==(const SiteAssignment&, const SiteAssignment&) = default;
};

/// A layout has one assignment for each component.
using Layout = std::vector<SiteAssignment>;

struct PerformanceModel {
    struct ComponentModel {
        std::map<int, double> unit_times;  ///< The unit time at each allowed number of processes.
        Sites sites;
        std::vector<double> slowness;  ///< For each site, the measured unit time over the declared one.
    };
    struct Link {
        int one = 0;
        int other = 0;
        double cost = 0;
    };

    std::vector<int> processors;  ///< The number of processors at each site.
    std::vector<ComponentModel> components;
    std::vector<Link> links;
    bool is_measured = false;
};

/// Returns a model in which every component may run at every site.
[[nodiscard]] PerformanceModel model_of(const Campaign& campaign);

[[nodiscard]] double unit_time_of(const PerformanceModel& model, const Layout& layout);

/// Corrects the model with a measured unit time. Only the whole layout can be measured, so the error is put
/// down to the components that were predicted to be slowest. `weight` is from 0 to 1.
void learn(PerformanceModel& model, const Layout& layout, double unit_time, double weight);

/// The search tries every way to spread the components over the sites if there are at most this many.
/// Otherwise it uses seeded annealing.
inline constexpr std::int64_t max_exhaustive_layouts = 100'000;

/// Returns the quickest layout, with ties going to the one with the fewest sites, or nothing if none fits.
[[nodiscard]] std::optional<Layout> best_layout(const PerformanceModel& model, Sites available,
                                                std::int64_t exact_up_to = max_exhaustive_layouts);

[[nodiscard]] Sites sites_of(const Layout& layout);

}  // namespace htcgrid::workflow::campaign
