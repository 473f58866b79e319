// The planner's arithmetic: how many waiting tasks a partition can be counted on for.
#pragma once

#include <optional>
#include <span>

#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {

/// How long each task of a need is expected to run.
struct TaskTimeEstimate {
    Duration time{};
    bool is_known = false;
};

/// A partition that is running, queued, or about to be ordered.
struct Supply {
    const PartitionInfo* partition = nullptr;
    Offer offer;
    std::optional<Duration> fill;  ///< The site's `fill` setting.
    std::span<const NodeUse> present;
    int expected = 0;      ///< The number of nodes that have yet to connect.
    double unclaimed = 1;  ///< The fraction that no tasks have been counted against.

    [[nodiscard]] bool accepts(const Demand& demand) const;

    struct Assigned {
        std::int64_t tasks = 0;
        std::int64_t free_slots = 0;  ///< How many of them could start at once.
    };
    /// Counts as many of the tasks against the partition as it has free slots for, or can finish within
    /// `window`, on at most `most_slots`.
    Assigned assign_tasks(const Demand& demand, std::int64_t tasks, Duration task_time, Duration window,
                          std::optional<std::int64_t> most_slots);
};

[[nodiscard]] Supply supply_of(const PartitionOrder& order, const SiteInfo& site);
[[nodiscard]] Supply supply_of(const PartitionInfo& partition, const SiteInfo& site);

/// Estimates from their jobs' finished tasks, or else from their time limit. With neither, the longer the
/// tasks have waited beside running partitions, the longer they are assumed to run.
[[nodiscard]] TaskTimeEstimate estimate_task_time(const CapacityNeed& need, std::span<const Supply> supplies);

/// How long a partition should be kept busy to be worth having. While its last tasks end its other cores
/// idle, for a time in proportion to the tasks' length.
[[nodiscard]] Duration default_fill(Duration task_time);

}  // namespace htcgrid::controller
