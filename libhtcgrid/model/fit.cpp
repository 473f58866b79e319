#include "libhtcgrid/model/fit.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid {
namespace {

/// A task with no time limit is assumed to take as long as its job's other tasks. The estimate is capped at
/// half of the partition's lifetime, so that the task always fits a new partition.
Duration time_needed(const Demand& demand, const Offer& offer) {
    if (demand.resources.time > Duration{} || !demand.usual_time || !offer.lifetime)
        return demand.resources.time;
    return std::min(*demand.usual_time, *offer.lifetime / 2);
}

bool is_for_site(const Demand& demand, const Offer& offer) {
    if (demand.site.empty()) return !offer.group.is_reserved;
    return names_site(demand.site, offer.site) || names_site(offer.command_sites, demand.site);
}

std::string ask_for_less(std::string_view option, RequestSource source) {
    return source == RequestSource::options ? fmt::format("lower --{}", option) : "ask for less";
}

std::string describe_site(const Offer& offer) {
    return offer.command_sites.empty() ? "site " + quote(offer.site) : "this batch job";
}

ErrorText explain_named(const Demand& demand, const Offer& offer, RequestSource source) {
    const ResourceSet needed = footprint(demand.resources, offer.node);
    const std::string name = shortage(needed, offer.node).value_or(Shortage{}).name;
    const Amount offered = offer.node.named[name];
    ErrorText text{.cause = fmt::format("it needs {}, and a node of {} has {}",
                                        describe_amount(name, needed.named[name]), describe_site(offer),
                                        to_number(offered)),
                   .remedy = ask_for_less(name == gpu_resource ? name : "resource", source)};
    if (offered == 0 && name != gpu_resource) {
        text.remedy = fmt::format(
            "check the name. Whoever runs the gateway can make a pool with 'htcgrid resource set {0} "
            "AMOUNT', or "
            "let nodes offer it with '--resource {0}=AMOUNT'",
            name);
    }
    return text;
}

ErrorText explain(Obstacle obstacle, const Demand& demand, const Offer& offer, RequestSource source) {
    const Resources& asked = demand.resources;
    const std::string site = describe_site(offer);
    switch (obstacle) {
        case Obstacle::group:
            if (offer.group.scheduler_options != demand.scheduler_options)
                return {.cause = site + " cannot be asked for that QOS, constraint or reservation",
                        .remedy = "leave it out, or use a batch site whose scheduler has it"};
            return {.cause = "no partition takes tasks of this owner, project and node mode"};
        case Obstacle::site:
            if (demand.site.empty()) return {.cause = site + " runs only the jobs that name it"};
            return {.cause = fmt::format("site {} offers no node", quote(demand.site)),
                    .remedy = "see 'htcgrid info'"};
        case Obstacle::nodes:
            return {.cause = fmt::format("it needs {} nodes, and {} gives a task {}", asked.nodes, site,
                                         offer.nodes),
                    .remedy = ask_for_less("nodes", source)};
        case Obstacle::named: return explain_named(demand, offer, source);
        case Obstacle::memory:
            return {.cause = fmt::format("it needs {} of memory, and a node of {} has {}",
                                         format_size(asked.memory), site, format_size(offer.node.memory)),
                    .remedy = ask_for_less("memory", source)};
        case Obstacle::cores:
            return {.cause = fmt::format("it needs {}, and a node of {} has {}", count_of(asked.cpus, "core"),
                                         site, offer.node.cores),
                    .remedy = ask_for_less("cpus", source)};
        case Obstacle::time:
            if (asked.time == Duration{})
                return {
                    .cause =
                        "too little time is left for it, judging by the run times of its job's other tasks"};
            if (!offer.command_sites.empty())
                return {.cause = fmt::format("it needs {} of time, which this batch job does not have",
                                             format_duration(asked.time)),
                        .remedy = ask_for_less("time", source) + ", or give the batch job more time"};
            return {.cause = fmt::format(
                        "it needs {} of time, and a partition of {} has {} for a task",
                        format_duration(asked.time), site,
                        format_duration(std::max(offer.longest_task.value_or(Duration{}), Duration{}))),
                    .remedy = ask_for_less("time", source) + ", or raise the site's time limit"};
    }
    return {};
}

}  // namespace

void waive_time(Demand& demand) {
    if (demand.placement != Placement::own) return;
    demand.resources.time = {};
    demand.usual_time.reset();
}

void separate_pools(Demand& demand, std::span<const Pool> pools, const Amounts& offered_by_nodes) {
    const Amounts asked{demand.resources.named};
    for (const Pool& pool : pools) {
        const Amount amount = asked[pool.name];
        // An administrator empties a pool to pause its tasks, so they are still accepted then.
        if (pool.amount > 0 && to_number(amount) > pool.amount) {
            refuse("this job could never run: it needs {}, and that pool holds {}",
                   describe_amount(pool.name, amount), pool.amount, Remedy{"ask for less"});
        }
        demand.pools.set(pool.name, amount);
        if (offered_by_nodes[pool.name] == 0) demand.resources.named.erase(pool.name);
    }
}

bool names_site(std::string_view list, std::string_view site) {
    for (;;) {
        const std::size_t comma = list.find(',');
        if (list.substr(0, comma) == site) return true;
        if (comma == std::string_view::npos) return false;
        list.remove_prefix(comma + 1);
    }
}

bool admits(const PartitionGroup& group, const Demand& demand) {
    return (!group.owner || group.owner == demand.owner) &&
           (!group.project || group.project == demand.project) &&
           (!group.mode || group.mode == demand.resources.mode) && group.queue == demand.queue &&
           group.scheduler_options == demand.scheduler_options;
}

std::optional<Obstacle> obstacle(const Demand& demand, const Offer& offer) {
    if (!admits(offer.group, demand)) return Obstacle::group;
    if (!is_for_site(demand, offer)) return Obstacle::site;
    if (demand.resources.nodes > offer.nodes) return Obstacle::nodes;
    if (const auto missing = shortage(footprint(demand.resources, offer.node), offer.node))
        return missing->kind;
    if (offer.longest_task && time_needed(demand, offer) > *offer.longest_task) return Obstacle::time;
    return std::nullopt;
}

std::optional<FitError> find_fit_error(const Demand& demand, std::span<const Offer> offers,
                                       RequestSource source) {
    const Offer* nearest = nullptr;
    Obstacle least = Obstacle::group;
    for (const Offer& offer : offers) {
        const auto found = obstacle(demand, offer);
        if (!found) return std::nullopt;
        if (nearest == nullptr || *found > least) {
            nearest = &offer;
            least = *found;
        }
    }
    if (nearest == nullptr) return std::nullopt;
    return FitError{least, explain(least, demand, *nearest, source)};
}

}  // namespace htcgrid
