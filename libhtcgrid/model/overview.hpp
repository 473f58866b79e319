// The gateway as a whole, for `htcgrid info`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/load.hpp"
#include "libhtcgrid/model/partition.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid {

/// The unfinished jobs of one partition group.
struct QueueInfo {
    std::string owner;
    std::string project;
    NodeMode mode = NodeMode::vn;
    std::int64_t jobs = 0;
    TaskCounts counts;
};

struct ProcessInfo {
    std::string role;
    int pid = 0;
};

/// The room that the gateway's jobs take, in bytes.
struct DiskUse {
    std::int64_t database = 0;
    std::int64_t files = 0;
    std::optional<std::int64_t> free;  ///< What is left on the file store's disk, if there is a store.
};

struct Overview {
    std::string version;
    SlotCounts slots;
    double utilisation = 0;
    std::vector<QueueInfo> queues;
    std::vector<SiteInfo> sites;
    std::vector<PartitionInfo> partitions;
    std::optional<std::string> problem;  ///< An outage, or else why partitions fail to start.
    std::vector<std::string> warnings;   ///< Each names something that slows or pauses the gateway.
    bool is_drained = false;             ///< Whether the whole gateway is drained.
    std::vector<ProcessInfo> processes;
    Load load;
    std::optional<DiskUse> disk;  ///< It is set only on request, since the whole file store is measured.
};

/// The usage of one user and project. A shared partition's idle time is charged to nobody.
struct Usage {
    std::string user;
    std::string project;
    std::int64_t tasks = 0;
    double used_core_hours = 0;
    double idle_core_hours = 0;
};

}  // namespace htcgrid
