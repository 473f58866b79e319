// Partitions, the work that they are needed for, and the backoff after they fail.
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

/// A node that gets no tasks for a while, because it fails tasks that succeed on other nodes.
struct Quarantine {
    std::string host;
    Duration time_left{};
    /// If it is set, only this owner's tasks have failed there, and the others still get the node.
    std::optional<std::string> owner{};
};

struct NodeUse {
    ResourceSet size;
    ResourceSet used;
    std::optional<std::string> refused_owner{};  ///< The owner for whom the node is in quarantine.
};

/// What a batch scheduler is to be asked for.
struct PartitionOrder {
    std::string site;
    PartitionGroup group;
    std::optional<JobId> job;
    int nodes = 0;
    int cores = 0;  ///< The cores of each node.
    Duration time{};
};

struct PartitionInfo {
    PartitionId id{};
    std::string site;
    PartitionState state = PartitionState::submitting;
    std::string handle;  ///< The site's id for it, such as the id of its batch job.
    PartitionGroup group;
    std::string note;  ///< Why it is ending or has ended, or why its submission is in doubt.
    bool has_failed = false;

    // Only a partition at a batch site has these fields.
    std::string tag;  ///< The name that htcgrid gives its batch job.
    std::optional<JobId> job;
    Placement placement = Placement::packed;
    int ranks = 1;  ///< The ranks on each node of a job's own allocation.
    int cores_per_rank = 1;
    int nodes = 0;
    int cores = 0;  ///< The cores of each node, as ordered.
    std::string directory;
    std::string reason;  ///< The scheduler's reason for keeping it queued.
    std::optional<Timestamp> begin;

    int launchers = 0;
    /// How many launchers are out of contact and still have tasks. `launchers` does not count them.
    int silent_launchers = 0;
    int joined = 0;        ///< How many launchers have ever connected.
    ResourceSet capacity;  ///< This and `used` are sums over all its launchers.
    ResourceSet used;
    ResourceSet largest_node;
    std::vector<Quarantine> quarantined;
    std::vector<NodeUse> open_nodes;  ///< The nodes that are neither quarantined nor drained.
    int drained_free_cores = 0;
    int drained_by_scheduler = 0;  ///< How many of its launchers are on nodes that the scheduler has drained.
    int tasks = 0;                 ///< How many tasks are running or prefetched.
    std::int64_t finished_tasks = 0;
    bool has_had_tasks = false;  ///< Whether any task has finished or been interrupted here.

    Timestamp ordered;
    std::optional<Timestamp> started;
    std::optional<Timestamp> ended;
    Duration age{};
    std::optional<Duration> time_limit;
    std::optional<Duration> time_left;
    std::optional<Duration> since_submission;
    std::optional<Duration> run_time;
    Duration idle_time{};  ///< The time since a launcher last joined or a task last ended.
    Duration busy_time{};  ///< How long its running tasks are expected to go on. Only the planner uses it.

    /// Whether no launcher has joined yet, or the partition has neither finished a task nor lasted a minute
    /// (or half its time limit, if that is less). If it ends unexpectedly before then, it has failed. A later
    /// expiry or preemption is no failure.
    [[nodiscard]] bool is_unproved() const;
    [[nodiscard]] bool has_only_drained_nodes() const {
        return launchers > 0 && open_nodes.empty() && quarantined.empty();
    }
    /// Whether the submit command failed in a way that may still have created a batch job.
    [[nodiscard]] bool is_in_doubt() const { return state == PartitionState::submitting && !note.empty(); }
};

/// A record that a partition group's partitions keep failing at a site, which delays the next submission. An
/// empty owner or project stands for any.
struct SubmitBackoff {
    std::string site;
    std::string owner;
    std::string project;
    std::int64_t queue = 0;
    int failures_in_a_row = 0;
    Duration age{};
    std::string note;
    std::string scheduler_options{};
    /// Whether so many batch jobs have started in vain that no more are ordered until a `site test` passes.
    bool is_suspended = false;

    [[nodiscard]] bool applies_to(const std::string& site_name, const PartitionGroup& group) const;
    /// Returns the time until another partition may be submitted. The pause doubles with each failure.
    [[nodiscard]] Duration pause_left() const;
};

/// How long one partition has waited in its site's queue.
struct QueueWait {
    int nodes = 1;
    Duration time_limit{};
    Duration length{};
    Duration age{};  ///< The time since the wait ended.
    /// If false, the partition was withdrawn or still waits, so `length` is only a lower bound.
    bool has_started = false;
};

/// How long a program's tasks have taken, by site.
using RunTimesBySite = std::map<std::string, Duration>;

/// Runnable tasks that are alike in what they ask for, and roughly in length.
struct CapacityNeed {
    Demand demand;
    JobId job{};  ///< The oldest of their jobs.
    std::int64_t tasks = 0;
    std::optional<Duration> mean_time;  ///< The mean run time of their jobs' finished tasks.
    bool is_mean_reliable = false;      ///< Whether enough tasks have finished to trust `mean_time`.
    Duration age{};
    bool is_race = false;
    std::string program;
    RunTimesBySite run_times;  ///< It is filled in only if there are several batch sites.
    /// How many more of the tasks may run at once, if a share limits that.
    std::optional<std::int64_t> tasks_at_once{};
};

}  // namespace htcgrid
