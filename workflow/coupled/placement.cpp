#include "workflow/coupled/placement.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/catalogue.hpp"

namespace htcgrid::workflow {
namespace {

/// The search is exact up to this many steps, which a dozen components at four sites do not reach. After that
/// it keeps the best placement that it has found.
constexpr int max_steps = 2'000'000;

/// Describes the component as a job of its own. A bare program name refers to the catalogue if any site has
/// it there, and otherwise to the PATH.
JobDescription as_job(const Component& component, Duration time, std::span<const SiteInfo> sites) {
    const std::string name = component.program.substr(0, component.program.find('@'));
    const auto has_it = [&](const SiteInfo& site) { return find_installed_program(site, name) != nullptr; };
    Resources needs = component.each_node;
    needs.cpus = component.processes;
    needs.time = time;
    needs.mode = component.start == StartMethod::mpi ? NodeMode::vn : NodeMode::co;
    return {.command = {component.program},
            .site = component.site,
            .resources = needs,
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
            choices_.push_back(placements_for(component, job.time, sites));
        const auto position = [&](const std::string& name) {
            return std::ranges::find(job.components, name, &Component::name) - job.components.begin();
        };
        for (const Connection& connection : job.connections) {
            const auto [first, second] =
                std::minmax({position(connection.between.at(0)), position(connection.between.at(1))});
            // A connection with no rate is still better kept within one site.
            rates_[second][first] += std::max(static_cast<double>(connection.rate), 1e-3);
        }
    }

    std::vector<ComponentPlacement> run() && {
        extend({});
        if (best_.empty())
            refuse("no set of sites can run all its components at once: {}", fmt::join(reasons_, "; or "));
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

    struct SiteUsage {
        int allocations = 0;
        std::int64_t nodes = 0;
        double rate = 0;
    };

    struct PartialPlacement {
        std::vector<ComponentPlacement> placements;
        std::map<const SiteInfo*, SiteUsage> usages;
        Cost cost;
    };

    [[nodiscard]] PartialPlacement with_placement(PartialPlacement partial,
                                                  const ComponentPlacement& placement) const {
        const std::size_t next = partial.placements.size();
        SiteUsage& usage = partial.usages[placement.site];
        ++usage.allocations;
        usage.nodes += placement.resources.nodes;
        for (std::size_t other = 0; other < next; ++other) {
            if (partial.placements[other].site == placement.site) continue;
            for (double* const sum : {&usage.rate, &partial.usages[partial.placements[other].site].rate,
                                      &partial.cost.rate_between_sites})
                *sum += rates_[next][other];
        }
        partial.cost.at_sites_that_are_down += placement.site->problem ? 1 : 0;
        partial.cost.wait = std::max(partial.cost.wait, placement.site->predicted_wait.value_or(Duration{}));
        partial.cost.sites = static_cast<int>(partial.usages.size());
        partial.placements.push_back(placement);
        return partial;
    }

    static std::optional<std::string> exceeded_limit(const SiteInfo& site, const SiteUsage& usage) {
        if (!site.definition) return std::nullopt;
        const SiteDefinition& rules = *site.definition;
        if (site.max_nodes && usage.nodes > *site.max_nodes)
            return fmt::format("they need {} nodes at site {}, which gives {}", usage.nodes, quote(site.name),
                               *site.max_nodes);
        const int most = std::min(rules.max_partitions, rules.max_per_user.value_or(rules.max_partitions));
        if (usage.allocations > most)
            return fmt::format("they need {} allocations at site {}, which allows {}", usage.allocations,
                               quote(site.name), most);
        if (rules.bandwidth && usage.rate >= static_cast<double>(*rules.bandwidth) + 1)
            return fmt::format(
                "their connections need {}/s between site {} and others, and its bandwidth is {}/s",
                format_size(static_cast<std::int64_t>(std::min(usage.rate, 1e18))), quote(site.name),
                format_size(*rules.bandwidth));
        return std::nullopt;
    }

    bool is_within_limits(const PartialPlacement& partial) {
        constexpr std::size_t max_reasons = 4;
        return std::ranges::none_of(partial.usages, [&](const auto& entry) {
            const auto reason = exceeded_limit(*entry.first, entry.second);
            if (reason && reasons_.size() < max_reasons && std::ranges::count(reasons_, *reason) == 0)
                reasons_.push_back(*reason);
            return reason.has_value();
        });
    }

    /// The cost only grows as components are added, so a partial placement no better than the best is
    /// dropped.
    void extend(const PartialPlacement& partial) {
        if (partial.placements.size() == choices_.size()) {
            best_ = partial.placements;
            best_cost_ = partial.cost;
            return;
        }
        std::vector<PartialPlacement> longer;
        for (const ComponentPlacement& placement : choices_[partial.placements.size()])
            longer.push_back(with_placement(partial, placement));
        steps_ += static_cast<int>(longer.size());
        std::ranges::stable_sort(longer, std::less{}, &PartialPlacement::cost);
        for (const PartialPlacement& next : longer) {
            if (steps_ < max_steps && (best_.empty() || next.cost < best_cost_) && is_within_limits(next))
                extend(next);
        }
    }

    std::vector<std::vector<ComponentPlacement>> choices_;
    std::vector<std::vector<double>> rates_;  // The data rate from each component to each earlier one.
    std::vector<ComponentPlacement> best_;
    Cost best_cost_;
    std::vector<std::string> reasons_;
    int steps_ = 0;
};

}  // namespace

std::vector<ComponentPlacement> placements_for(const Component& component, Duration time,
                                               std::span<const SiteInfo> sites) {
    JobDescription job = as_job(component, time, sites);
    const std::string named = sites_for({.site = component.site}, sites);
    std::vector<ComponentPlacement> placements;
    std::vector<std::string> unmet_needs;
    for (const SiteInfo& site : sites) {
        if (!site.definition || (!named.empty() && !site.is_among(named))) continue;
        job.site = site.name;
        if (auto unmet = unmet_requirement(site, job)) {
            unmet_needs.push_back(std::move(*unmet));
        } else {
            placements.push_back(
                {&site, demand_of("", job, sites).resources,
                 job.from_catalogue ? find_installed_program(site, component.program) : nullptr});
        }
    }
    if (unmet_needs.empty()) unmet_needs.emplace_back("it needs a batch site: see 'htcgrid site add'");
    if (placements.empty())
        refuse("no site can run component {}: {}", quote(component.name), fmt::join(unmet_needs, "; "));
    return placements;
}

std::vector<ComponentPlacement> place_components(const CoupledJob& job, std::span<const SiteInfo> sites) {
    return LayoutSearch{job, sites}.run();
}

}  // namespace htcgrid::workflow
