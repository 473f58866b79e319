// A place to get partitions from, and what it can give a task.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "libhtcgrid/model/partition.hpp"
#include "libhtcgrid/model/site_definition.hpp"

namespace htcgrid {

/// The site that stands for this machine in personal mode.
inline constexpr const char* local_site = "local";
/// The site of launchers that are started by hand.
inline constexpr const char* manual_site = "manual";

/// The site of the launchers that a command starts in the user's own batch job. No user's site has an @.
inline constexpr const char* allocation_site = "@allocation";

/// Returns the site for the jobs of one command in a batch job, such as "@allocation-5f3a9c01d2e4". Launchers
/// take only the jobs of the commands in their own batch job. The same `work` gives the same site in the
/// next.
[[nodiscard]] std::string command_site(std::string_view work);
[[nodiscard]] bool is_command_site(std::string_view site);

/// What a site's scheduler has told us about its queue, beside the size of its nodes.
struct QueueRules {
    int least_nodes = 1;
    Duration least_time{};
    bool divides_nodes = false;  ///< Whether a partition takes only as much of its node as the tasks can use.
    bool has_threads = false;    ///< Whether the scheduler counts several hardware threads for each core.
    bool needs_project = false;  ///< Whether it refuses a batch job that names no project.
};

struct SiteInfo {
    std::string name;
    std::string scheduler;
    /// The size of a node. It has 0 cores if the site provides no nodes by itself, and 0 memory if the memory
    /// is not known yet.
    ResourceSet node;
    std::optional<Duration> time_limit;
    bool is_reserved = false;  ///< Whether the site takes only tasks that name it.

    bool is_drained = false;  ///< Whether the site or the whole gateway is drained.

    // Only a batch site has these.
    std::optional<SiteDefinition> definition;
    std::optional<int> max_nodes;
    bool is_from_file = false;
    bool is_checked = true;   ///< Whether its scheduler has been asked about this definition.
    bool is_guessed = false;  ///< Whether the cores of a node are a guess, as the scheduler gave none.
    bool is_removed = false;
    std::optional<std::string> problem;  ///< Why its scheduler's commands fail, if they do.
    double core_hours_spent = 0;         ///< This counts only partitions that have ended.
    std::string architecture;
    std::vector<QueueWait> waits;  ///< It is filled in only if there are several batch sites.
    /// The wait that `waits` predicts for a partition of the usual size.
    std::optional<Duration> predicted_wait;

    QueueRules rules{};

    /// Whether its nodes do not see this machine's files.
    [[nodiscard]] bool is_remote() const {
        return definition && (!definition->ssh.empty() || definition->traits().sends_files);
    }
    /// What a partition has of a node if it is ordered with that many cores.
    [[nodiscard]] ResourceSet part_of_node(int cores) const;
    /// Whether tasks whose list of sites is `wanted` may run here. An empty list allows any site that is not
    /// remote.
    [[nodiscard]] bool is_among(std::string_view wanted) const;
    [[nodiscard]] bool is_open() const { return node.cores > 0 && !is_removed; }
    [[nodiscard]] std::optional<Duration> longest_task() const;
};

/// Returns how much of a batch job's time is set aside for starting and ending: 10%, but between 5 seconds
/// and 5 minutes.
[[nodiscard]] Duration overhead_of(Duration time_limit);
/// Returns the third of that overhead in which the launchers hand their tasks back.
[[nodiscard]] Duration hand_back_time(Duration time_limit);

/// Returns the group of the partitions that a batch site would start for these tasks.
[[nodiscard]] PartitionGroup group_at(const SiteInfo& site, const Demand& demand);
/// Describes a node of a new partition for these tasks.
[[nodiscard]] Offer offer_at(const SiteInfo& site, const Demand& demand);
/// Returns an offer for each open site that the demand's list of sites allows.
[[nodiscard]] std::vector<Offer> offers_at(std::span<const SiteInfo> sites, const Demand& demand);

/// Returns the cores of the smallest node of the open sites, or 1 if there is none.
[[nodiscard]] int fewest_node_cores(std::span<const SiteInfo> sites);

// These two give the size of a new partition for the tasks at a batch site. A job's own allocation gets
// `spare` time beyond what it needs.
[[nodiscard]] int partition_nodes(const SiteInfo& site, const Demand& demand);
[[nodiscard]] Duration partition_time(const SiteInfo& site, const Demand& demand, Duration spare = {});

/// Returns 2 in Blue Gene/L's virtual node mode, which splits each node in two, and otherwise 1.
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
