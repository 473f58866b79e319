// Writes the explanations that `htcgrid why` prints.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/model/health.hpp"
#include "libhtcgrid/model/states.hpp"

namespace htcgrid {

struct NodeLoad {
    Offer offer;
    ResourceSet used;
    DeviceUse devices{};
};

/// What the gateway knows that is not in the database.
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

/// An action on a job by somebody other than its owner.
struct Intervention {
    Action action = Action::cancel;
    std::string notice;  ///< Such as "held by an administrator (it fills the disk)".
};

/// Everything that is needed to explain the state of one task.
struct TaskFacts {
    JobStatus job;
    GatewayFacts gateway;
    TaskStatus task;
    Demand demand;
    std::optional<int> max_running;
    /// The last index that is not a stage task. It is set only if the job has stages.
    std::optional<TaskIndex> last_own_index;
    std::optional<Target> parent;    ///< A parent that is not done. A failed one is preferred.
    bool has_parent_failed = false;  ///< Whether `parent` has ended otherwise than the task needs.
    bool needs_parent_to_fail = false;
    bool is_parent_purged = false;
    std::string parent_name;         ///< The parent's name, if it has one.
    std::optional<JobId> child_job;  ///< The child job that this task has submitted.
    std::string child_job_failure;   ///< Why the child job failed.
    std::optional<JobId> workflow;   ///< The outermost workflow, if the job is a child job.
    bool awaits_child_job = false;
    bool is_deferred = false;
    bool is_final = false;
    bool stops_only_by_abort = false;  ///< Whether the job has no limit on its failures.
    std::optional<int> full_category;  ///< The throttle of the task's category, if that is full.
    std::string stderr_path;           ///< It is empty if the stream is captured.
    bool has_captured_errors = false;
    Resources resources = Resources();  ///< The task's own request, which may be less than that of its queue.
    bool has_inputs = false;
    bool has_wrapper = false;
    std::optional<Duration> restore_wait;  ///< How much longer its job starts no task, after a restore.
    std::optional<Gang> gang;
    SiteSnapshot snapshot;
    RunTimesBySite run_times;
    bool is_race = false;
    std::vector<NodeLoad> nodes;  ///< The nodes that take tasks.
    PoolState pools;
    std::int64_t jobs_ahead = 0;  ///< How many runnable jobs of the owner have a higher priority.

    /// The quarantine that ends first, among the nodes that would suit the task.
    std::optional<Quarantine> quarantine;
    bool has_draining_node = false;  ///< Whether a node that would suit the task takes no more tasks.
    std::optional<SilentLauncher> silent_launcher;
    std::optional<Intervention> intervention;
    std::optional<std::string> awaited;          ///< See store/awaited_inputs.hpp.
    std::optional<Drain> drain;                  ///< The drain of a node that would suit the task.
    std::optional<std::string> share_limit;      ///< It names the limit that keeps the task from starting.
    std::optional<std::string> child_job_delay;  ///< Why its child job cannot be submitted yet.
    std::optional<std::string> closed_message;
};

/// Returns text such as "2 running, 7 done". States with no tasks are left out.
[[nodiscard]] std::string format_counts(TaskCounts counts);

/// Picks the state whose tasks best explain the state of the whole job.
[[nodiscard]] TaskState representative_state(TaskCounts counts);

/// Names the file of standard error, for the detail of a task whose wrapper has failed. It is empty if there
/// is no file.
[[nodiscard]] std::string where_errors_are(const std::string& stderr_path);

/// How an attempt ended, such as "exited with status 3".
[[nodiscard]] std::string describe_ending(const Attempt& attempt);

/// Returns a sentence with a leading space if an outage delays the task, and otherwise an empty string.
[[nodiscard]] std::string outage_remark(const TaskFacts& facts);

[[nodiscard]] std::string explain_task(const TaskFacts& facts);

/// `facts` must describe a task that is in the job's representative state.
[[nodiscard]] std::string explain_job(const TaskFacts& facts);
/// Explains an open job that has no unfinished task.
[[nodiscard]] std::string explain_idle_open_job(const JobStatus& job);

}  // namespace htcgrid
