// The part of `htcgrid why` that looks to the batch schedulers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/model/site.hpp"

namespace htcgrid {

/// All sites, with their live partitions and open setbacks.
struct Estate {
    std::vector<SiteInfo> sites;
    std::vector<PartitionInfo> partitions;
    std::vector<Setback> setbacks;
};

[[nodiscard]] bool has_batch_site(const Demand& demand, const Estate& estate);

/// Where more room for these tasks is to come from, or why it is not. Nothing if there is no news of that.
[[nodiscard]] std::optional<std::string> outlook(const Demand& demand, const Estate& estate);

/// Something that is wrong at a site, for that user or with none for anybody.
[[nodiscard]] std::optional<std::string> find_problem(const Estate& estate,
                                                      const std::optional<std::string>& user);

/// What a partition that no launcher has joined is waiting for, such as "is queued as 17: Priority".
[[nodiscard]] std::string describe_wait(const PartitionInfo& partition);

}  // namespace htcgrid
