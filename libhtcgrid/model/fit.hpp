// Whether a task may and can run on a node. Submission, dispatch and `why` all ask here.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include <htcgrid/job.hpp>

namespace htcgrid {

/// A task must be due to end this long before its partition does.
inline constexpr std::chrono::seconds end_margin{1};

/// Of a site's time limit, this much goes to starting and ending a partition.
inline constexpr std::chrono::seconds partition_overhead{5};

/// So much of one node.
struct Capacity {
    int cores = 0;
    std::int64_t memory = 0;
    int gpus = 0;

    Capacity& operator+=(const Capacity& other);
    Capacity& operator-=(const Capacity& other);
    friend bool operator==(const Capacity&, const Capacity&) = default;
};

/// The tasks that a partition takes. What is absent does not matter.
struct Group {
    std::optional<std::string> owner;
    std::optional<std::string> project;
    std::optional<NodeMode> mode;
};

/// What the tasks of a queue ask for.
struct Demand {
    std::string owner;
    std::string project;
    std::string site;  ///< Empty for any.
    Resources resources;
};

/// A node that exists, or that a site could provide.
struct Offer {
    std::string site;
    Group group;
    Capacity node;
    std::optional<Duration> longest_task;
};

/// In order of how nearly the task fits.
enum class Obstacle { group, site, nodes, gpus, memory, cores, time };

/// What one task takes up of a node.
[[nodiscard]] Capacity footprint(const Resources& resources, const Capacity& node);

[[nodiscard]] std::optional<Obstacle> shortage(const Capacity& needed, const Capacity& available);

/// What would keep the task off this node even if it were idle.
[[nodiscard]] std::optional<Obstacle> obstacle(const Demand& demand, const Offer& offer);

/// If there are offers and the task fits none: the limit that it misses on the nearest, and the remedy.
[[nodiscard]] std::optional<std::string> explain_misfit(const Demand& demand, std::span<const Offer> offers);

}  // namespace htcgrid
