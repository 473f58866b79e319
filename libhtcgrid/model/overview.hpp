// The gateway as a whole, for `htcgrid info`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/model/load.hpp"
#include "libhtcgrid/model/names.hpp"

namespace htcgrid {

enum class PartitionId : std::int64_t {};
enum class LauncherId : std::int64_t {};

/// A draining partition finishes its tasks and takes no more.
enum class PartitionState { submitting, queued, running, draining, ended };

template <>
struct Names<PartitionState> {
    static constexpr std::array words{"submitting", "queued", "running", "draining", "ended"};
};

struct SiteInfo {
    std::string name;
    std::string scheduler;
    Capacity node;  ///< No cores if the site provides no nodes by itself.
    std::optional<Duration> time_limit;
};

struct PartitionInfo {
    PartitionId id{};
    std::string site;
    PartitionState state = PartitionState::submitting;
    std::string handle;
    int launchers = 0;
    bool was_joined = false;  ///< Some launcher has connected, whether or not it still is.
    Capacity capacity;        ///< Of all its launchers together.
    int busy_cores = 0;
    int tasks = 0;  ///< Running or prefetched.
    Duration age{};
    std::optional<Duration> time_left;
};

/// The unfinished jobs of one group.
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

struct Overview {
    std::string version;
    SlotCounts slots;
    double utilisation = 0;
    std::vector<QueueInfo> queues;
    std::vector<SiteInfo> sites;
    std::vector<PartitionInfo> partitions;
    std::optional<std::string> problem;  ///< Why partitions fail to start, if they do.
    std::vector<ProcessInfo> processes;
    Load load;
};

}  // namespace htcgrid
