#include "workflow/campaign/layout.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "libhtcgrid/model/units.hpp"

namespace htcgrid::workflow::campaign {
namespace {

/// A straight line between two points on logarithmic axes. Below them all it scales ideally, and above not at
/// all.
double pace_at(const std::map<int, Duration>& scaling, int size) {
    const auto above = scaling.lower_bound(size);
    if (above == scaling.end()) return in_seconds(scaling.rbegin()->second);
    const double pace = in_seconds(above->second);
    const double fewer = static_cast<double>(above->first) / size;
    if (above == scaling.begin()) return pace * fewer;
    const auto below = std::prev(above);
    const double way = std::log(fewer) / std::log(static_cast<double>(above->first) / below->first);
    return pace * std::pow(in_seconds(below->second) / pace, way);
}

double own_pace(const Model::Part& part, const Spot& spot) {
    return part.paces.at(spot.processors) * part.slowness.at(spot.site);
}

double crossing_cost(const Model& model, const Layout& layout) {
    double cost = 0;
    for (const Model::Crossing& crossing : model.crossings)
        cost += layout[crossing.one].site == layout[crossing.other].site ? 0 : crossing.cost;
    return cost;
}

struct Trial {
    Layout layout;
    int missing = 0;  // Processors, even at the least sizes.
    double pace = 0;

    [[nodiscard]] bool beats(const Trial& other) const {
        return std::tuple{missing, pace, sites_of(layout).count()} <
               std::tuple{other.missing, other.pace, sites_of(other.layout).count()};
    }
    [[nodiscard]] double energy() const { return std::log(pace) + std::log1p(missing); }
};

class Search {
public:
    Search(const Model& model, Sites available) : model_{model} {
        for (const Model::Part& part : model.parts) {
            auto& rungs = ladders_.emplace_back();
            for (const auto& [size, pace] : part.paces) {
                if (rungs.empty() || pace < rungs.back().second) rungs.emplace_back(size, pace);
            }
            std::vector<int>& sites = choices_.emplace_back();
            for (int site = 0; site < std::ssize(model.processors); ++site) {
                if (available[site] && part.sites[site] && model.processors[site] >= rungs.front().first)
                    sites.push_back(site);
            }
        }
    }

    std::optional<Layout> run(std::int64_t exact_up_to) && {
        double ways = 1;
        for (const std::vector<int>& sites : choices_) ways *= static_cast<double>(sites.size());
        if (ways == 0) return std::nullopt;
        Layout layout;
        for (const std::vector<int>& sites : choices_) layout.push_back({sites.front()});
        best_ = sized(layout);
        ways <= static_cast<double>(exact_up_to) ? try_all(layout, 0) : anneal();
        return best_.missing == 0 ? std::optional{std::move(best_.layout)} : std::nullopt;
    }

private:
    /// The best sizes for those sites. Only the slowest component's growth helps, so it grows for as long as
    /// it can. Then the others do, in case they are slower than predicted.
    [[nodiscard]] Trial sized(Layout layout) const {
        std::vector<int> free = model_.processors;
        std::vector<std::size_t> rungs(layout.size());
        std::vector<std::pair<double, std::size_t>> slowest;
        const auto put = [&](std::size_t part, int processors_before) {
            const auto [size, pace] = ladders_[part][rungs[part]];
            layout[part].processors = size;
            free[layout[part].site] -= size - processors_before;
            slowest.emplace_back(pace * model_.parts[part].slowness[layout[part].site], part);
            std::ranges::push_heap(slowest);
        };
        for (std::size_t part = 0; part < layout.size(); ++part) put(part, 0);
        double pace = 0;
        while (!slowest.empty()) {
            std::ranges::pop_heap(slowest);
            const auto [own, part] = slowest.back();
            slowest.pop_back();
            const Spot spot = layout[part];
            const std::size_t next = ++rungs[part];
            if (next < ladders_[part].size() &&
                ladders_[part][next].first - spot.processors <= free[spot.site]) {
                put(part, spot.processors);
            } else {
                pace = std::max(pace, own);
            }
        }
        int missing = 0;
        for (const int left : free) missing += std::max(-left, 0);
        pace += crossing_cost(model_, layout);
        return {std::move(layout), missing, pace};
    }

    void try_all(Layout& layout, std::size_t part) {
        if (part == layout.size()) {
            if (Trial trial = sized(layout); trial.beats(best_)) best_ = std::move(trial);
            return;
        }
        for (const int site : choices_[part]) {
            layout[part].site = site;
            try_all(layout, part + 1);
        }
    }

    /// One component moves, or two change places.
    Layout neighbour(Layout layout) {
        const std::size_t one = random_() % layout.size();
        const std::size_t other = random_() % layout.size();
        const int vacated = std::exchange(layout[one].site, choices_[one][random_() % choices_[one].size()]);
        if (layout[other].site == layout[one].site && other != one &&
            std::ranges::count(choices_[other], vacated) > 0)
            layout[other].site = vacated;
        return layout;
    }

    void anneal() {
        constexpr int rounds = 8;
        constexpr int steps = 4000;
        for (int round = 0; round < rounds; ++round) {
            Trial current = best_;
            for (int step = 0; step < steps; ++step) {
                const double temperature = 0.3 * std::pow(0.01, static_cast<double>(step) / steps);
                Trial next = sized(neighbour(current.layout));
                if (next.beats(best_)) best_ = next;
                const double chance =
                    static_cast<double>(random_()) / static_cast<double>(std::mt19937::max());
                if (chance < std::exp((current.energy() - next.energy()) / temperature))
                    current = std::move(next);
            }
        }
    }

    const Model& model_;
    std::vector<std::vector<std::pair<int, double>>>
        ladders_;                            // Each part's sizes that are quicker than all smaller ones.
    std::vector<std::vector<int>> choices_;  // Each part's sites.
    Trial best_;
    std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): it is to repeat
};

}  // namespace

Model model_of(const Campaign& campaign) {
    Model model;
    for (const Queue& queue : campaign.queues) model.processors.push_back(queue.processors);
    for (const Habits& habits : campaign.habits) {
        Model::Part& part = model.parts.emplace_back(
            Model::Part{.sites = Sites{}.set(), .slowness = std::vector(campaign.queues.size(), 1.0)});
        for (const int size : habits.sizes) part.paces[size] = pace_at(habits.scaling, size);
    }
    const auto position = [&](const std::string& name) {
        return static_cast<int>(std::ranges::find(campaign.components, name, &Component::name) -
                                campaign.components.begin());
    };
    for (const Connection& connection : campaign.connections)
        model.crossings.push_back({position(connection.between.at(0)), position(connection.between.at(1)),
                                   in_seconds(connection.cost)});
    return model;
}

double pace_of(const Model& model, const Layout& layout) {
    double slowest = 0;
    for (std::size_t part = 0; part < layout.size(); ++part)
        slowest = std::max(slowest, own_pace(model.parts[part], layout[part]));
    return slowest + crossing_cost(model, layout);
}

void learn(Model& model, const Layout& layout, double pace, double trust) {
    const double whole = pace_of(model, layout);
    // The first news is more likely of the file's figures as a whole than of one site.
    if (!std::exchange(model.is_measured, true)) {
        const double factor = std::pow(pace / whole, trust);
        for (Model::Part& part : model.parts) {
            for (double& slowness : part.slowness) slowness *= factor;
        }
        for (Model::Crossing& crossing : model.crossings) crossing.cost *= factor;
        return;
    }
    const double predicted = whole - crossing_cost(model, layout);
    const double measured = predicted * pace / whole;
    for (std::size_t i = 0; i < layout.size(); ++i) {
        const double own = own_pace(model.parts[i], layout[i]);
        const double blame = std::pow(measured / predicted, std::pow(own / predicted, 2));
        const double factor = measured > predicted ? blame : std::min(measured / own, 1.0);
        model.parts[i].slowness[layout[i].site] *= std::pow(factor, trust);
    }
    for (Model::Crossing& crossing : model.crossings) {
        if (layout[crossing.one].site != layout[crossing.other].site)
            crossing.cost *= std::pow(pace / whole, trust);
    }
}

std::optional<Layout> best_layout(const Model& model, Sites available, std::int64_t exact_up_to) {
    return Search{model, available}.run(exact_up_to);
}

Sites sites_of(const Layout& layout) {
    Sites sites;
    for (const Spot& spot : layout) sites.set(spot.site);
    return sites;
}

}  // namespace htcgrid::workflow::campaign
