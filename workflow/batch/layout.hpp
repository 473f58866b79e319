// Works out how many nodes a script gets, and what it gets on each. No I/O.
#pragma once

#include <cstdint>
#include <optional>

#include "libhtcgrid/model/resource_set.hpp"

namespace htcgrid::workflow {

/// What a script asks for, in the terms that schedulers share. A rank is one of Slurm's tasks, one of PBS's
/// chunks or one of Grid Engine's slots. An amount of 0 is not asked for.
struct LayoutRequest {
    std::optional<int> ranks{};
    std::optional<int> ranks_per_node{};  ///< Beside `ranks` it is an upper limit.
    int least_nodes = 1;
    std::optional<int> most_nodes{};

    int cpus_per_rank = 1;
    int cpus_per_node = 0;
    int cpus_per_device = 0;
    bool overcommits = false;  ///< Whether all ranks of a node share the cores of one.

    int devices = 0;
    int devices_per_node = 0;
    int devices_per_rank = 0;

    std::int64_t memory = 0;
    std::int64_t memory_per_node = 0;
    std::int64_t memory_per_rank = 0;
    std::int64_t memory_per_cpu = 0;
    std::int64_t memory_per_device = 0;
};

struct RankLayout {
    int nodes = 1;
    int ranks = 1;
    // These are what each node is asked for. Ranks are dealt out evenly, so some nodes may have one less.
    int ranks_per_node = 1;
    int cpus = 1;
    int devices = 0;
    std::int64_t memory = 0;
};

/// Takes the fewest nodes of that size that hold the request. An amount of 0 in `node` stands for any.
[[nodiscard]] RankLayout lay_out(const LayoutRequest& request, const ResourceSet& node);

}  // namespace htcgrid::workflow
