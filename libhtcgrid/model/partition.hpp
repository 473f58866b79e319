// Allocations, what they are wanted for, and how they have failed.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/fit.hpp"

namespace htcgrid {

enum class PartitionId : std::int64_t {};
enum class LauncherId : std::int64_t {};

[[nodiscard]] constexpr std::int64_t number(PartitionId partition) {
    return static_cast<std::int64_t>(partition);
}

/// A draining partition finishes its tasks and takes no more.
enum class PartitionState { submitting, queued, running, draining, ended };

template <>
struct Names<PartitionState> {
    static constexpr std::array words{"submitting", "queued", "running", "draining", "ended"};
};

/// A node that fails tasks which others do not, and gets none for a while.
struct Quarantine {
    std::string host;
    Duration time_left{};
};

struct NodeUse {
    Capacity size;
    Capacity used;
};

/// What a batch scheduler is to be asked for.
struct PartitionOrder {
    std::string site;
    Group group;
    std::optional<JobId> job;
    int nodes = 0;
    int cores = 0;  ///< Of each.
    Duration time{};
};

struct PartitionInfo {
    PartitionId id{};
    std::string site;
    PartitionState state = PartitionState::submitting;
    std::string handle;  ///< The site's own name for it.
    Group group;
    std::string note;  ///< Why it is ending or has ended, or why its submission is in doubt.
    bool has_failed = false;

    // Only at a batch scheduler.
    std::string tag;  ///< Our name for it there.
    std::optional<JobId> job;
    Placement placement = Placement::packed;
    int ranks = 1;  ///< On each node of a job's own allocation.
    int nodes = 0;
    int cores = 0;  ///< Of each, as ordered.
    std::string directory;
    std::string reason;  ///< The scheduler's, for keeping it waiting.
    std::optional<Timestamp> begin;
    std::string reservation;

    int launchers = 0;
    int silent_launchers =
        0;              ///< These are out of contact and still have tasks. They are not among `launchers`.
    int joined = 0;     ///< Launchers that have connected, whether or not they still are.
    Capacity capacity;  ///< Of all its launchers together, like `used`.
    Capacity used;
    Capacity largest_node;
    std::vector<Quarantine> quarantined;
    std::vector<NodeUse> open_nodes;  ///< The others.
    int tasks = 0;                    ///< Running or prefetched.
    std::int64_t finished_tasks = 0;
    bool has_had_tasks = false;  ///< Finished or interrupted.

    Timestamp ordered;
    std::optional<Timestamp> started;
    std::optional<Timestamp> ended;
    Duration age{};
    std::optional<Duration> time_limit;
    std::optional<Duration> time_left;
    std::optional<Duration> since_submission;
    std::optional<Duration> run_time;
    Duration idle_time{};  ///< Since a launcher last joined or a task last ended.
    Duration busy_time{};  ///< How long its running tasks are expected to go on. Only for the planner.

    /// Whether it has yet to finish a task, or to last for a minute or half its time. To go unasked before
    /// that is to fail, where an expiry or a preemption afterwards is not.
    [[nodiscard]] bool is_unproved() const;
    /// The scheduler's command failed, and may have made a job all the same.
    [[nodiscard]] bool is_in_doubt() const { return state == PartitionState::submitting && !note.empty(); }
};

/// A group's partitions at a site fail. An empty owner or project stands for any.
struct Setback {
    std::string site;
    std::string owner;
    std::string project;
    std::int64_t queue = 0;
    int in_a_row = 0;
    Duration age{};
    std::string note;

    [[nodiscard]] bool is_of(const std::string& place, const Group& group) const;
    /// Until one more may be tried. It doubles with each failure.
    [[nodiscard]] Duration pause_left() const;
};

/// How long one partition has waited in its site's queue.
struct QueueWait {
    int nodes = 1;
    Duration time_limit{};
    Duration length{};
    Duration age{};            ///< Since the wait ended.
    bool has_started = false;  ///< Or else it was withdrawn, or still waits, and would have taken longer.
};

/// How long a program's tasks have taken, by site.
using Paces = std::map<std::string, Duration>;

/// Runnable tasks that are alike in what they ask for, and roughly in length.
struct Need {
    Demand demand;
    JobId job{};  ///< The oldest.
    std::int64_t tasks = 0;
    std::optional<Duration> mean_time;  ///< Of their jobs' finished tasks.
    bool is_mean_settled = false;       ///< Enough have finished to believe it.
    Duration age{};
    bool is_race = false;
    std::string program;
    Paces paces;  ///< Only where there is a choice of sites.
};

}  // namespace htcgrid
