// What the commands couple, farm and cluster print. reports.cpp has the fields of their JSON.
#pragma once

#include <htcgrid/status.hpp>

namespace htcgrid::api {

/// Where a component of a coupled job is to run.
struct ComponentPlace {
    std::string name;
    std::string site;
    int nodes = 1;
    int processes = 1;
};

struct LayoutReport {
    std::vector<ComponentPlace> components;
};

struct FailedShard {
    std::int64_t shard = 0;
    std::int64_t first_record = 0;
    std::int64_t last_record = 0;
    std::string cause;
    std::optional<Target> task{};  ///< The task to retry.
};

/// What `htcgrid farm` prints, and keeps in its status file.
struct FarmStatus {
    TaskState state = TaskState::running;
    /// The shards in each state. Until the whole input has been read, `waiting` is an estimate.
    TaskCounts counts;
    bool counted = false;      ///< Whether the whole input has been read, so that the totals are exact.
    std::int64_t records = 0;  ///< The number of records in the shards that have been merged.
    std::int64_t output_bytes = 0;
    std::vector<JobId> jobs;
    std::vector<FailedShard> failures;
};

struct ClusterInfo {
    JobId id{};
    std::string recipe;
    std::string site;
    int nodes = 1;
    bool is_ready = false;
    std::optional<Duration> time_left;
    std::map<std::string, std::string> environment;  ///< The variables that clients need, once it is ready.
};

struct ClusterList {
    std::vector<ClusterInfo> clusters;
};

}  // namespace htcgrid::api
