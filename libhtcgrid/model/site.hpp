// A place to get partitions from, and what it can give a task.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "libhtcgrid/model/partition.hpp"
#include "libhtcgrid/model/site_definition.hpp"

namespace htcgrid {

/// This machine, in personal mode.
inline constexpr const char* local_site = "local";
/// Launchers that are started by hand.
inline constexpr const char* manual_site = "manual";

struct SiteInfo {
    std::string name;
    std::string scheduler;
    Capacity node;  ///< No cores if it provides no nodes by itself. No memory if that is yet to be seen.
    std::optional<Duration> time_limit;
    bool is_reserved = false;  ///< For tasks that name it.

    // Only a batch site has these.
    std::optional<SiteDefinition> definition;
    std::optional<int> max_nodes;
    bool is_from_file = false;
    bool is_checked = true;   ///< Its scheduler has been asked about this definition.
    bool is_guessed = false;  ///< That would not say how many cores a node has.
    bool is_removed = false;
    std::optional<std::string> problem;  ///< With its scheduler's commands.
    double core_hours_spent = 0;         ///< By partitions that have ended.
    std::string architecture;
    std::vector<QueueWait> waits;            ///< Only where there is a choice of sites.
    std::optional<Duration> predicted_wait;  ///< From those, for one of its usual partitions.

    [[nodiscard]] bool is_remote() const { return definition && !definition->ssh.empty(); }
    /// Whether tasks that ask for those sites, or for none, may run here.
    [[nodiscard]] bool is_among(std::string_view wanted) const;
    [[nodiscard]] bool is_open() const { return node.cores > 0 && !is_removed; }
    [[nodiscard]] std::optional<Duration> longest_task() const;
};

/// Of a batch job's time, so much is set aside for starting and ending.
[[nodiscard]] Duration overhead_of(Duration time_limit);
/// Of that, so much for the launchers to hand their tasks back.
[[nodiscard]] Duration parting_time(Duration time_limit);

/// The group of the partitions that a batch site would start for these tasks.
[[nodiscard]] Group group_at(const SiteInfo& site, const Demand& demand);
/// A node of a new partition for them.
[[nodiscard]] Offer offer_at(const SiteInfo& site, const Demand& demand);
/// Those of the open sites that the demand does not rule out by name.
[[nodiscard]] std::vector<Offer> offers_at(std::span<const SiteInfo> sites, const Demand& demand);

// The size of a new partition for them at a batch site. A job's own allocation has `spare` time beyond its
// needs.
[[nodiscard]] int partition_nodes(const SiteDefinition& site, const Demand& demand);
[[nodiscard]] Duration partition_time(Duration limit, const Demand& demand, Duration spare = {});

/// Blue Gene/L's virtual node mode makes two nodes of each.
[[nodiscard]] int launchers_per_node(const SiteDefinition& site, std::optional<NodeMode> mode);

/// What the site's budget still allows, if its live partitions run to their limits.
[[nodiscard]] std::optional<double> core_hours_left(const SiteInfo& site,
                                                    std::span<const PartitionInfo> partitions);

[[nodiscard]] constexpr double core_hours(std::int64_t cores, Duration time) {
    return static_cast<double>(cores) * std::chrono::duration<double, std::ratio<3600>>{time}.count();
}

/// What a job's tasks ask for, given the sites; throws if none has its program.
/// An MPI job that is too wide for one node is spread out.
[[nodiscard]] Demand demand_of(const std::string& owner, const JobDescription& job,
                               std::span<const SiteInfo> sites);

}  // namespace htcgrid
