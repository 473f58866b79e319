// The state of all sites at one moment, and what `htcgrid why` says about their batch schedulers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/model/drains.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid {

/// All sites, with their live partitions and current backoffs.
struct SiteSnapshot {
    std::vector<SiteInfo> sites;
    std::vector<PartitionInfo> partitions;
    std::vector<SubmitBackoff> backoffs;
    DrainList drains{};
};

[[nodiscard]] bool has_batch_site(const Demand& demand, const SiteSnapshot& snapshot);

/// Says which partition is on its way for these tasks, or why none is. It may have nothing to report.
[[nodiscard]] std::optional<std::string> explain_partition_supply(const Demand& demand,
                                                                  const SiteSnapshot& snapshot);

/// Describes a problem at a site that affects `user`, or that affects anybody if no user is given.
[[nodiscard]] std::optional<std::string> find_site_problem(const SiteSnapshot& snapshot,
                                                           const std::optional<std::string>& user);

/// Says what a partition that no launcher has joined is waiting for, such as "is queued as batch job 17".
[[nodiscard]] std::string describe_wait(const PartitionInfo& partition);

}  // namespace htcgrid
