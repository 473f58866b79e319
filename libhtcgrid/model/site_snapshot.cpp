#include "libhtcgrid/model/site_snapshot.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid {
namespace {

std::string describe(const SubmitBackoff& backoff) {
    return fmt::format("partitions of site {} fail to start ({})", quote(backoff.site), backoff.note);
}

std::string describe_problem(const SiteInfo& site) {
    if (!site.is_checked)
        return fmt::format("site {} cannot be used ({})", quote(site.name), site.problem.value_or(""));
    if (site.is_remote())
        return fmt::format("site {} is set aside until it answers again ({})", quote(site.name),
                           site.problem.value_or(""));
    return fmt::format("the scheduler of site {} cannot be asked about its jobs ({})", quote(site.name),
                       site.problem.value_or(""));
}

std::optional<std::string> limit_reached(const SiteInfo& site, const SiteDefinition& definition,
                                         const Demand& demand, const SiteSnapshot& snapshot) {
    int all = 0;
    int own = 0;
    for (const PartitionInfo& partition : snapshot.partitions) {
        if (partition.site != site.name) continue;
        ++all;
        if (partition.group.owner == demand.owner) ++own;
    }
    if (all >= definition.max_partitions) return fmt::format("its limit of {}", count_of(all, "partition"));
    if (own >= definition.max_per_user.value_or(definition.max_partitions))
        return fmt::format("its limit of {} for one user", count_of(own, "partition"));
    const int nodes = demand.placement == Placement::packed ? definition.nodes : demand.resources.nodes;
    const Duration time = std::max<Duration>(demand.resources.time * 10 / 9, std::chrono::minutes{1});
    const double least =
        core_hours(std::int64_t{nodes} * site.node.cores, std::chrono::ceil<std::chrono::minutes>(time));
    if (const auto left = core_hours_left(site, snapshot.partitions); left && *left < least)
        return fmt::format(
            "its limit of {} core-hours, with {:.2f} left and {:.2f} needed for the shortest partition",
            definition.core_hours.value_or(0), std::max(*left, 0.0), least);
    return std::nullopt;
}

std::optional<std::string> explain_supply_at(const SiteInfo& site, const SiteDefinition& definition,
                                             const Demand& demand, const SiteSnapshot& snapshot) {
    if (const Drain* const drain = snapshot.drains.find(site.name)) return describe_drain(*drain);
    const PartitionGroup group = group_at(site, demand);
    std::vector<std::string> clauses;
    const auto coming = std::ranges::find_if(snapshot.partitions, [&](const PartitionInfo& partition) {
        return partition.site == site.name && partition.group == group &&
               partition.state < PartitionState::running;
    });
    const bool is_coming = coming != snapshot.partitions.end();
    if (is_coming)
        clauses.push_back(fmt::format("partition {} of site {} {}", number(coming->id), quote(site.name),
                                      describe_wait(*coming)));
    for (const SubmitBackoff& backoff : snapshot.backoffs) {
        if (!backoff.applies_to(site.name, group)) continue;
        clauses.push_back(describe(backoff));
        if (is_coming) continue;
        if (backoff.is_suspended) {
            clauses.back() += fmt::format(
                ". That has wasted several allocations, so no more are ordered until 'htcgrid site test "
                "{}{}' passes",
                site.name, backoff.project.empty() ? "" : " --project " + shell_word(backoff.project));
            continue;
        }
        clauses.back() += fmt::format(
            ", and one is tried again in {}, or after 'htcgrid site test {}'",
            format_duration(std::chrono::ceil<std::chrono::seconds>(backoff.pause_left())), site.name);
    }
    if (site.problem) clauses.push_back(describe_problem(site));
    if (const auto limit = limit_reached(site, definition, demand, snapshot); limit && !is_coming)
        clauses.push_back(fmt::format("site {} has reached {}", quote(site.name), *limit));
    if (clauses.empty()) return std::nullopt;
    return fmt::format("{}", fmt::join(clauses, "; "));
}

}  // namespace

std::string describe_wait(const PartitionInfo& partition) {
    if (partition.is_in_doubt())
        return fmt::format("may or may not have been submitted ({})", partition.note);
    if (partition.handle.empty()) return "is being submitted";
    if (partition.run_time)
        return fmt::format("has started as batch job {}, and no launcher has connected yet",
                           partition.handle);
    return fmt::format("is queued as batch job {}{}", partition.handle,
                       partition.reason.empty() ? "" : " (the scheduler says: " + partition.reason + ")");
}

bool has_batch_site(const Demand& demand, const SiteSnapshot& snapshot) {
    return std::ranges::any_of(
        snapshot.sites, [&](const SiteInfo& site) { return site.definition && site.is_among(demand.site); });
}

std::optional<std::string> explain_partition_supply(const Demand& demand, const SiteSnapshot& snapshot) {
    if (is_command_site(demand.site)) return std::nullopt;
    const auto is_named = [&](const SiteInfo& site) { return site.is_among(demand.site); };
    if (!demand.site.empty() && std::ranges::none_of(snapshot.sites, is_named))
        return fmt::format("site {} has been removed: add it again, or cancel the job", quote(demand.site));
    const std::vector<Offer> offers = offers_at(snapshot.sites, demand);
    std::vector<std::string> clauses;
    for (const SiteInfo& site : snapshot.sites) {
        if (!site.definition || !site.is_among(demand.site)) continue;
        if (!site.is_open() && site.problem) clauses.push_back(describe_problem(site));
        if (!site.is_open() || obstacle(demand, offer_at(site, demand))) continue;
        if (auto text = explain_supply_at(site, *site.definition, demand, snapshot))
            clauses.push_back(std::move(*text));
    }
    if (!clauses.empty()) return fmt::format("{}", fmt::join(clauses, "; "));
    if (!has_batch_site(demand, snapshot) && demand.placement != Placement::packed)
        return "it needs an allocation of its own, and there is no batch site: see 'htcgrid site add'";
    if (const auto fit_error = find_fit_error(demand, offers); fit_error && has_batch_site(demand, snapshot))
        return "no site can run it: " + fit_error->text().message();
    return std::nullopt;
}

std::optional<std::string> find_site_problem(const SiteSnapshot& snapshot,
                                             const std::optional<std::string>& user) {
    for (const SiteInfo& site : snapshot.sites) {
        if (site.problem) return describe_problem(site);
        for (const SubmitBackoff& backoff : snapshot.backoffs) {
            const bool affects_user = !user || backoff.owner.empty() || backoff.owner == user;
            if (site.is_open() && backoff.site == site.name && backoff.queue == 0 && affects_user &&
                (backoff.age < std::chrono::hours{1} || backoff.is_suspended))
                return fmt::format("{}, last {} ago", describe(backoff),
                                   format_duration(std::chrono::ceil<std::chrono::seconds>(backoff.age)));
        }
    }
    return std::nullopt;
}

}  // namespace htcgrid
