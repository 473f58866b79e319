#include "workflow/campaign/layout.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "libhtcgrid/base/units.hpp"

namespace htcgrid::workflow::campaign {
namespace {

/// Interpolates linearly between two points on logarithmic axes. Below the first point the component is taken
/// to scale ideally, and above the last not at all.
double unit_time_at(const std::map<int, Duration>& scaling, int size) {
    const auto above = scaling.lower_bound(size);
    if (above == scaling.end()) return in_seconds(scaling.rbegin()->second);
    const double unit_time = in_seconds(above->second);
    const double fewer = static_cast<double>(above->first) / size;
    if (above == scaling.begin()) return unit_time * fewer;
    const auto below = std::prev(above);
    const double way = std::log(fewer) / std::log(static_cast<double>(above->first) / below->first);
    return unit_time * std::pow(in_seconds(below->second) / unit_time, way);
}

double own_unit_time(const PerformanceModel::ComponentModel& component, const SiteAssignment& assignment) {
    return component.unit_times.at(assignment.processors) * component.slowness.at(assignment.site);
}

double link_cost(const PerformanceModel& model, const Layout& layout) {
    double cost = 0;
    for (const PerformanceModel::Link& link : model.links)
        cost += layout[link.one].site == layout[link.other].site ? 0 : link.cost;
    return cost;
}

struct Candidate {
    Layout layout;
    int missing = 0;  // The processors that are lacking even at the smallest sizes.
    double unit_time = 0;

    [[nodiscard]] bool beats(const Candidate& other) const {
        return std::tuple{missing, unit_time, sites_of(layout).count()} <
               std::tuple{other.missing, other.unit_time, sites_of(other.layout).count()};
    }
    [[nodiscard]] double energy() const { return std::log(unit_time) + std::log1p(missing); }
};

class LayoutOptimizer {
public:
    LayoutOptimizer(const PerformanceModel& model, Sites available) : model_{model} {
        for (const PerformanceModel::ComponentModel& component : model.components) {
            auto& sizes = useful_sizes_.emplace_back();
            for (const auto& [size, unit_time] : component.unit_times) {
                if (sizes.empty() || unit_time < sizes.back().second) sizes.emplace_back(size, unit_time);
            }
            std::vector<int>& sites = choices_.emplace_back();
            for (int site = 0; site < std::ssize(model.processors); ++site) {
                if (available[site] && component.sites[site] && model.processors[site] >= sizes.front().first)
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
        best_ = with_best_sizes(layout);
        ways <= static_cast<double>(exact_up_to) ? try_all(layout, 0) : anneal();
        return best_.missing == 0 ? std::optional{std::move(best_.layout)} : std::nullopt;
    }

private:
    /// Chooses the best sizes for the layout's sites. Only growing the slowest component helps, so it grows
    /// for as long as it can. Then the others grow, in case they are slower than predicted.
    [[nodiscard]] Candidate with_best_sizes(Layout layout) const {
        std::vector<int> free = model_.processors;
        std::vector<std::size_t> size_indices(layout.size());
        std::vector<std::pair<double, std::size_t>> slowest;
        const auto put = [&](std::size_t component, int processors_before) {
            const auto [size, unit_time] = useful_sizes_[component][size_indices[component]];
            layout[component].processors = size;
            free[layout[component].site] -= size - processors_before;
            slowest.emplace_back(unit_time * model_.components[component].slowness[layout[component].site],
                                 component);
            std::ranges::push_heap(slowest);
        };
        for (std::size_t component = 0; component < layout.size(); ++component) put(component, 0);
        double unit_time = 0;
        while (!slowest.empty()) {
            std::ranges::pop_heap(slowest);
            const auto [own, component] = slowest.back();
            slowest.pop_back();
            const SiteAssignment assignment = layout[component];
            const std::size_t next = ++size_indices[component];
            if (next < useful_sizes_[component].size() &&
                useful_sizes_[component][next].first - assignment.processors <= free[assignment.site]) {
                put(component, assignment.processors);
            } else {
                unit_time = std::max(unit_time, own);
            }
        }
        int missing = 0;
        for (const int left : free) missing += std::max(-left, 0);
        unit_time += link_cost(model_, layout);
        return {std::move(layout), missing, unit_time};
    }

    void try_all(Layout& layout, std::size_t component) {
        if (component == layout.size()) {
            if (Candidate candidate = with_best_sizes(layout); candidate.beats(best_))
                best_ = std::move(candidate);
            return;
        }
        for (const int site : choices_[component]) {
            layout[component].site = site;
            try_all(layout, component + 1);
        }
    }

    /// Returns a layout in which one component has moved, or two have swapped sites.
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
            Candidate current = best_;
            for (int step = 0; step < steps; ++step) {
                const double temperature = 0.3 * std::pow(0.01, static_cast<double>(step) / steps);
                Candidate next = with_best_sizes(neighbour(current.layout));
                if (next.beats(best_)) best_ = next;
                const double chance =
                    static_cast<double>(random_()) / static_cast<double>(std::mt19937::max());
                if (chance < std::exp((current.energy() - next.energy()) / temperature))
                    current = std::move(next);
            }
        }
    }

    const PerformanceModel& model_;
    // For each component, the sizes that are quicker than all smaller ones, with their unit times.
    std::vector<std::vector<std::pair<int, double>>> useful_sizes_;
    std::vector<std::vector<int>> choices_;  // The sites that each component may use.
    Candidate best_;
    std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): results must be repeatable
};

}  // namespace

PerformanceModel model_of(const Campaign& campaign) {
    PerformanceModel model;
    for (const SchedulerQueue& queue : campaign.queues) model.processors.push_back(queue.processors);
    for (const ComponentSettings& settings : campaign.settings) {
        PerformanceModel::ComponentModel& component =
            model.components.emplace_back(PerformanceModel::ComponentModel{
                .sites = Sites{}.set(), .slowness = std::vector(campaign.queues.size(), 1.0)});
        for (const int size : settings.sizes)
            component.unit_times[size] = unit_time_at(settings.scaling, size);
    }
    const auto position = [&](const std::string& name) {
        return static_cast<int>(std::ranges::find(campaign.components, name, &Component::name) -
                                campaign.components.begin());
    };
    for (const Connection& connection : campaign.connections)
        model.links.push_back({position(connection.between.at(0)), position(connection.between.at(1)),
                               in_seconds(connection.cost)});
    return model;
}

double unit_time_of(const PerformanceModel& model, const Layout& layout) {
    double slowest = 0;
    for (std::size_t component = 0; component < layout.size(); ++component)
        slowest = std::max(slowest, own_unit_time(model.components[component], layout[component]));
    return slowest + link_cost(model, layout);
}

void learn(PerformanceModel& model, const Layout& layout, double unit_time, double weight) {
    const double whole = unit_time_of(model, layout);
    // An error in the first measurement is more likely due to the file's figures than to one site.
    if (!std::exchange(model.is_measured, true)) {
        const double factor = std::pow(unit_time / whole, weight);
        for (PerformanceModel::ComponentModel& component : model.components) {
            for (double& slowness : component.slowness) slowness *= factor;
        }
        for (PerformanceModel::Link& link : model.links) link.cost *= factor;
        return;
    }
    const double predicted = whole - link_cost(model, layout);
    const double measured = predicted * unit_time / whole;
    for (std::size_t i = 0; i < layout.size(); ++i) {
        const double own = own_unit_time(model.components[i], layout[i]);
        const double slowdown = std::pow(measured / predicted, std::pow(own / predicted, 2));
        const double factor = measured > predicted ? slowdown : std::min(measured / own, 1.0);
        model.components[i].slowness[layout[i].site] *= std::pow(factor, weight);
    }
    for (PerformanceModel::Link& link : model.links) {
        if (layout[link.one].site != layout[link.other].site)
            link.cost *= std::pow(unit_time / whole, weight);
    }
}

std::optional<Layout> best_layout(const PerformanceModel& model, Sites available, std::int64_t exact_up_to) {
    return LayoutOptimizer{model, available}.run(exact_up_to);
}

Sites sites_of(const Layout& layout) {
    Sites sites;
    for (const SiteAssignment& assignment : layout) sites.set(assignment.site);
    return sites;
}

}  // namespace htcgrid::workflow::campaign
