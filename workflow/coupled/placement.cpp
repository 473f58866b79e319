#include "workflow/coupled/placement.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"

namespace htcgrid::workflow {
namespace {

/// The search is exact up to so many steps, which a dozen components at four sites do not reach. Past that it
/// keeps the best that it has found.
constexpr int most_steps = 2'000'000;

/// As a job of its own. A bare name is the catalogue's if any site has it, and else one on the PATH.
JobDescription as_job(const Component& component, Duration time, std::span<const SiteInfo> sites) {
    const std::string name = component.program.substr(0, component.program.find('@'));
    const auto has_it = [&](const SiteInfo& site) { return find_installation(site, name) != nullptr; };
    return {.command = {component.program},
            .site = component.site,
            .resources = {.cpus = component.processes,
                          .memory = component.memory,
                          .gpus = component.gpus,
                          .time = time,
                          .mode = component.start == Start::mpi ? NodeMode::vn : NodeMode::co},
            .own_allocation = true,
            .from_catalogue = name.find('/') == std::string::npos &&
                              (name != component.program || std::ranges::any_of(sites, has_it)),
            .architecture = component.architecture};
}

class LayoutSearch {
public:
    LayoutSearch(const CoupledJob& job, std::span<const SiteInfo> sites)
        : rates_(job.components.size(), std::vector<double>(job.components.size())) {
        for (const Component& component : job.components)
            choices_.push_back(berths_for(component, job.time, sites));
        const auto position = [&](const std::string& name) {
            return std::ranges::find(job.components, name, &Component::name) - job.components.begin();
        };
        for (const Connection& connection : job.connections) {
            const auto [first, second] =
                std::minmax({position(connection.between.at(0)), position(connection.between.at(1))});
            // One with no rate is still better kept within a site.
            rates_[second][first] += std::max(static_cast<double>(connection.rate), 1e-3);
        }
    }

    std::vector<Berth> run() && {
        extend({});
        if (best_.empty())
            refuse("no set of sites can run all its components at once: {}", fmt::join(excesses_, "; or "));
        return std::move(best_);
    }

private:
    struct Cost {
        int at_sites_that_are_down = 0;
        double rate_between_sites = 0;
        Duration wait{};
        int sites = 0;
        friend auto operator<=>(const Cost&, const Cost&) = default;
    };

    struct Use {
        int allocations = 0;
        std::int64_t nodes = 0;
        double rate = 0;
    };

    struct Layout {
        std::vector<Berth> berths;
        std::map<const SiteInfo*, Use> uses;
        Cost cost;
    };

    [[nodiscard]] Layout with(Layout layout, const Berth& berth) const {
        const std::size_t next = layout.berths.size();
        Use& use = layout.uses[berth.site];
        ++use.allocations;
        use.nodes += berth.resources.nodes;
        for (std::size_t other = 0; other < next; ++other) {
            if (layout.berths[other].site == berth.site) continue;
            for (double* const sum :
                 {&use.rate, &layout.uses[layout.berths[other].site].rate, &layout.cost.rate_between_sites})
                *sum += rates_[next][other];
        }
        layout.cost.at_sites_that_are_down += berth.site->problem ? 1 : 0;
        layout.cost.wait = std::max(layout.cost.wait, berth.site->predicted_wait.value_or(Duration{}));
        layout.cost.sites = static_cast<int>(layout.uses.size());
        layout.berths.push_back(berth);
        return layout;
    }

    static std::optional<std::string> excess(const SiteInfo& site, const Use& use) {
        if (!site.definition) return std::nullopt;
        const SiteDefinition& rules = *site.definition;
        if (site.max_nodes && use.nodes > *site.max_nodes)
            return fmt::format("they need {} nodes at site {}, which gives {}", use.nodes, quote(site.name),
                               *site.max_nodes);
        const int most = std::min(rules.max_partitions, rules.max_per_user.value_or(rules.max_partitions));
        if (use.allocations > most)
            return fmt::format("they need {} allocations at site {}, which allows {}", use.allocations,
                               quote(site.name), most);
        if (rules.bandwidth && use.rate >= static_cast<double>(*rules.bandwidth) + 1)
            return fmt::format(
                "their connections need {}/s between site {} and others, and its bandwidth is {}/s",
                format_size(static_cast<std::int64_t>(std::min(use.rate, 1e18))), quote(site.name),
                format_size(*rules.bandwidth));
        return std::nullopt;
    }

    bool is_within_limits(const Layout& layout) {
        constexpr std::size_t most_reasons = 4;
        return std::ranges::none_of(layout.uses, [&](const auto& entry) {
            const auto reason = excess(*entry.first, entry.second);
            if (reason && excesses_.size() < most_reasons && std::ranges::count(excesses_, *reason) == 0)
                excesses_.push_back(*reason);
            return reason.has_value();
        });
    }

    /// A cost only grows as components are added, so a part that is no better than the best is dropped.
    void extend(const Layout& layout) {
        if (layout.berths.size() == choices_.size()) {
            best_ = layout.berths;
            least_ = layout.cost;
            return;
        }
        std::vector<Layout> longer;
        for (const Berth& berth : choices_[layout.berths.size()]) longer.push_back(with(layout, berth));
        steps_ += static_cast<int>(longer.size());
        std::ranges::stable_sort(longer, std::less{}, &Layout::cost);
        for (const Layout& next : longer) {
            if (steps_ < most_steps && (best_.empty() || next.cost < least_) && is_within_limits(next))
                extend(next);
        }
    }

    std::vector<std::vector<Berth>> choices_;
    std::vector<std::vector<double>> rates_;  // From each component to those before it.
    std::vector<Berth> best_;
    Cost least_;
    std::vector<std::string> excesses_;
    int steps_ = 0;
};

}  // namespace

std::vector<Berth> berths_for(const Component& component, Duration time, std::span<const SiteInfo> sites) {
    JobDescription job = as_job(component, time, sites);
    const std::string named = sites_for({.site = component.site}, sites);
    std::vector<Berth> berths;
    std::vector<std::string> lacks;
    for (const SiteInfo& site : sites) {
        if (!site.definition || (!named.empty() && !site.is_among(named))) continue;
        job.site = site.name;
        if (auto lack = unmet_need(site, job)) {
            lacks.push_back(std::move(*lack));
        } else {
            berths.push_back({&site, demand_of("", job, sites).resources,
                              job.from_catalogue ? find_installation(site, component.program) : nullptr});
        }
    }
    if (lacks.empty()) lacks.emplace_back("it needs a batch site: see 'htcgrid site add'");
    if (berths.empty())
        refuse("no site can run component {}: {}", quote(component.name), fmt::join(lacks, "; "));
    return berths;
}

std::vector<Berth> place_components(const CoupledJob& job, std::span<const SiteInfo> sites) {
    return LayoutSearch{job, sites}.run();
}

}  // namespace htcgrid::workflow
