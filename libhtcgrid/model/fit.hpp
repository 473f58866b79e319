// Whether a task may and can run on a node. Submission, dispatch and `why` all ask here.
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
    std::int64_t queue = 0;    ///< That of the one job which it is for.
    bool is_reserved = false;  ///< For tasks that name its site.
    friend auto operator<=>(const Group&, const Group&) = default;
};

enum class Placement {
    packed,  ///< Into partitions, with other jobs.
    own,     ///< An allocation of its own, where its task starts on the first node.
    trial,   ///< A small partition of its own, for `htcgrid site test`.
};

template <>
struct Names<Placement> {
    static constexpr std::array words{"packed", "own", "trial"};
};

/// What the tasks of a queue ask for.
struct Demand {
    std::string owner;
    std::string project;
    std::string site;  ///< Empty for any. Several have commas between them.
    Resources resources;
    Placement placement = Placement::packed;
    std::int64_t queue = 0;              ///< Unless it is packed.
    std::optional<Duration> usual_time;  ///< Of a job's finished tasks.
};

/// A node that exists, or that a site could provide.
struct Offer {
    std::string site;
    Group group;
    Capacity node;
    std::optional<Duration> longest_task;
    int nodes = 1;                     ///< That one task can have.
    std::optional<Duration> lifetime;  ///< Of its partition, from start to end.
};

/// In order of how nearly the task fits.
enum class Obstacle { group, site, nodes, gpus, memory, cores, time };

/// For a job with only its staging left, which is to be done in the allocation that it has.
void waive_time(Demand& demand);

/// Whether a list such as "a,b" has that site.
[[nodiscard]] bool names_site(std::string_view list, std::string_view site);

[[nodiscard]] bool admits(const Group& group, const Demand& demand);

/// What one task takes up of a node.
[[nodiscard]] Capacity footprint(const Resources& resources, const Capacity& node);

[[nodiscard]] std::optional<Obstacle> shortage(const Capacity& needed, const Capacity& available);

/// What would keep the task off this node even if it were idle.
[[nodiscard]] std::optional<Obstacle> obstacle(const Demand& demand, const Offer& offer);

/// If there are offers and the task fits none: the limit that it misses on the nearest, and the remedy.
[[nodiscard]] std::optional<std::string> explain_misfit(const Demand& demand, std::span<const Offer> offers);

}  // namespace htcgrid
