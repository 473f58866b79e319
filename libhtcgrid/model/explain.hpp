// The sentences of `htcgrid why`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/model/health.hpp"

namespace htcgrid {

struct NodeLoad {
    Offer offer;
    Capacity used;
};

/// What the gateway knows beside the tables.
struct GatewayFacts {
    std::vector<Outage> outages;
    bool is_site_mode = false;
    Duration lease{};
    Duration offline_limit{};
};

/// A launcher whose lease has run out, and which still has the task.
struct SilentLauncher {
    std::string host;
    Duration silence{};
};

/// What bears on one task.
struct Circumstances {
    JobStatus job;
    GatewayFacts gateway;
    TaskStatus task;
    Demand demand;
    std::optional<int> max_running;
    std::optional<TaskIndex> last_own_index;  ///< Only if the job has stages.
    std::optional<Target> parent;             ///< One that is not done: a failed one if there is any.
    bool has_parent_failed = false;           ///< It has failed or was cancelled.
    bool is_parent_purged = false;
    std::string parent_name;        ///< Of a node.
    std::optional<JobId> part;      ///< That a node has unfolded into.
    std::string part_story;         ///< Why that has failed.
    std::optional<JobId> workflow;  ///< The outermost one that the job is a part of.
    bool awaits_part = false;
    bool is_deferred = false;
    int parked = 0;  ///< Nodes that run as parts.
    bool is_final = false;
    bool stops_only_by_abort = false;  ///< The job has no limit on its failures.
    std::optional<int> full_category;  ///< Its limit.
    std::string stderr_path;           ///< Empty if the stream is captured.
    bool has_captured_errors = false;
    bool has_inputs = false;
    std::optional<Duration> restore_wait;  ///< How much longer its job starts no task, after a restore.
    std::optional<Gang> gang;
    Estate estate;
    Paces paces;
    bool is_race = false;
    std::vector<NodeLoad> nodes;  ///< Those that take tasks.
    std::int64_t jobs_ahead = 0;  ///< The owner's runnable jobs of higher priority.

    /// Of the quarantined nodes that would suit the task, the first to come back.
    std::optional<Quarantine> quarantine;
    bool has_draining_node = false;  ///< A node that would suit the task takes no more tasks.
    std::optional<SilentLauncher> silent_launcher;
    bool is_evicted = false;  ///< The job was cancelled because its owner left the group htcgrid-users.
};

/// "2 running, 7 done", leaving out states with none.
[[nodiscard]] std::string format_counts(TaskCounts counts);

/// The state whose tasks best account for where a job stands.
[[nodiscard]] TaskState telling_state(const TaskCounts& counts);

/// For the detail of a node that has failed. Empty if the stream has no file.
[[nodiscard]] std::string where_errors_are(const std::string& stderr_path);

/// How an attempt ended, such as "exited with status 3".
[[nodiscard]] std::string describe_ending(const Attempt& attempt);

/// A further sentence, with a space before it, if an outage holds an unfinished task up. Otherwise it is
/// empty.
[[nodiscard]] std::string outage_remark(const Circumstances& facts);

[[nodiscard]] std::string explain_task(const Circumstances& facts);

/// `facts` are those of a task in the job's telling state.
[[nodiscard]] std::string explain_job(const Circumstances& facts);

}  // namespace htcgrid
