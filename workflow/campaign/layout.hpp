// Where each component of a campaign runs, and on how many processors. No I/O.
//
// Coupled components go at the pace of the slowest, and each connection between two sites adds its cost. A
// pace is in seconds for one unit of progress.
#pragma once

#include <bitset>

#include "workflow/campaign/description.hpp"

namespace htcgrid::workflow::campaign {

/// By their positions among a campaign's queues.
using Sites = std::bitset<most_queues>;

struct Spot {
    int site = 0;
    int processors = 0;
    friend bool operator==(const Spot&, const Spot&) = default;
};

/// A spot for each component.
using Layout = std::vector<Spot>;

struct Model {
    struct Part {
        std::map<int, double> paces;  ///< At each size that it may have.
        Sites sites;
        std::vector<double> slowness;  ///< At each site: the measured pace over that one.
    };
    struct Crossing {
        int one = 0;
        int other = 0;
        double cost = 0;
    };

    std::vector<int> processors;  ///< At each site.
    std::vector<Part> parts;
    std::vector<Crossing> crossings;
    bool is_measured = false;
};

/// Every component may run at every site.
[[nodiscard]] Model model_of(const Campaign& campaign);

[[nodiscard]] double pace_of(const Model& model, const Layout& layout);

/// Corrects the model by a measured pace. Only the whole can be measured, so those components get the blame
/// that were predicted to be slowest. `trust` is from 0 to 1.
void learn(Model& model, const Layout& layout, double pace, double trust);

/// Up to so many ways to share the components among the sites, all are tried. Beyond that, seeded annealing.
inline constexpr std::int64_t most_tried_exactly = 100'000;

/// The quickest, and of those the one with the fewest sites. Nothing if none fits.
[[nodiscard]] std::optional<Layout> best_layout(const Model& model, Sites available,
                                                std::int64_t exact_up_to = most_tried_exactly);

[[nodiscard]] Sites sites_of(const Layout& layout);

}  // namespace htcgrid::workflow::campaign
