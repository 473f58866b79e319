// Decides whether a task may and can run on a node. Submission, dispatch and `why` all use these rules.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include <htcgrid/job.hpp>

#include "libhtcgrid/model/names.hpp"

namespace htcgrid {

/// A task must be due to end this long before its partition does.
inline constexpr std::chrono::seconds end_margin{1};

/// An amount of a node's resources.
struct Capacity {
    int cores = 0;
    std::int64_t memory = 0;
    int gpus = 0;

    Capacity& operator+=(const Capacity& other);
    Capacity& operator-=(const Capacity& other);
    friend bool operator==(const Capacity&, const Capacity&) = default;
};

/// Says which tasks a partition takes. An absent field matches any task.
struct PartitionGroup {
    std::optional<std::string> owner;
    std::optional<std::string> project;
    std::optional<NodeMode> mode;
    std::int64_t queue = 0;    ///< The queue of the one job that the partition is for, or 0.
    bool is_reserved = false;  ///< Whether it takes only tasks that name its site.
    friend auto operator<=>(const PartitionGroup&, const PartitionGroup&) = default;
};

enum class Placement {
    packed,  ///< The tasks share partitions with other jobs.
    own,     ///< The job has its own allocation, and its task starts on the first node.
    trial,   ///< The job has a small partition of its own, for `htcgrid site test`.
};

template <>
struct Names<Placement> {
    static constexpr std::array words{"packed", "own", "trial"};
};

/// What the tasks of a queue ask for.
struct Demand {
    std::string owner;
    std::string project;
    std::string site;  ///< A comma-separated list of sites, or empty for any site.
    Resources resources;
    Placement placement = Placement::packed;
    std::int64_t queue = 0;              ///< The job's own queue, or 0 if the placement is `packed`.
    std::optional<Duration> usual_time;  ///< The typical run time of the job's finished tasks.
};

/// A node that exists, or that a site could provide.
struct Offer {
    std::string site;
    PartitionGroup group;
    Capacity node;
    std::optional<Duration> longest_task;
    int nodes = 1;                     ///< How many nodes one task can have.
    std::optional<Duration> lifetime;  ///< How long its partition lasts, from start to end.
};

/// Why a task does not fit a node. A later value means that the task comes closer to fitting.
enum class Obstacle { group, site, nodes, gpus, memory, cores, time };

/// Drops the time requirement of a job that has only staging left, so that the staging can run in the
/// allocation that the job already has.
void waive_time(Demand& demand);

/// Whether a list such as "a,b" has that site.
[[nodiscard]] bool names_site(std::string_view list, std::string_view site);

[[nodiscard]] bool admits(const PartitionGroup& group, const Demand& demand);

/// Returns how much of the node one task occupies.
[[nodiscard]] Capacity footprint(const Resources& resources, const Capacity& node);

[[nodiscard]] std::optional<Obstacle> shortage(const Capacity& needed, const Capacity& available);

/// Returns what would keep the task off this node even if the node were idle.
[[nodiscard]] std::optional<Obstacle> obstacle(const Demand& demand, const Offer& offer);

/// Where a user has stated a request, which decides how a remedy is worded.
enum class RequestSource { options, task };

/// If there are offers and the task fits none, names the limit that it exceeds on the closest one, and the
/// remedy.
[[nodiscard]] std::optional<std::string> explain_misfit(const Demand& demand, std::span<const Offer> offers,
                                                        RequestSource source = RequestSource::options);

}  // namespace htcgrid
