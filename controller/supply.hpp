// The planner's arithmetic: how many waiting tasks a partition can be counted on for.
#pragma once

#include <optional>
#include <span>

#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {

/// How long each of some tasks is expected to run.
struct Length {
    Duration time{};
    bool is_known = false;
};

/// A partition that is running, queued, or about to be ordered.
struct Supply {
    const PartitionInfo* partition = nullptr;
    Offer offer;
    std::optional<Duration> fill;  ///< Its site's setting.
    std::span<const NodeUse> present;
    int expected = 0;      ///< Nodes that are yet to come.
    double unclaimed = 1;  ///< The share of it that no tasks have been counted against.

    [[nodiscard]] bool takes(const Demand& demand) const;

    /// Counts as many of the tasks against it as it has free slots for, or can finish within `horizon`.
    /// Returns that number.
    std::int64_t absorb(const Demand& demand, std::int64_t tasks, Duration length, Duration horizon);
};

[[nodiscard]] Supply supply_of(const PartitionOrder& order, const SiteInfo& site);
[[nodiscard]] Supply supply_of(const PartitionInfo& partition, const SiteInfo& site);

/// By their jobs' finished tasks, or else by their time limit. With neither, the longer they have waited
/// beside running partitions, the longer they are taken to be.
[[nodiscard]] Length length_of(const Need& need, std::span<const Supply> supplies);

/// How long a partition should be kept busy to be worth having. While its last tasks end its other cores
/// idle, for a time in proportion to the tasks' length.
[[nodiscard]] Duration usual_fill(Duration length);

}  // namespace htcgrid::controller
