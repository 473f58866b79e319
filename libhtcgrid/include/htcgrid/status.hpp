// The status and output of jobs and tasks, as the gateway reports them.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid {

enum class TaskState { held, waiting, ready, running, done, failed, cancelled };

/// Why a task or an attempt ended without success.
enum class Reason {
    exit,
    signal,
    could_not_start,
    time_limit,
    out_of_memory,
    output,
    launcher_lost,
    launcher_stopped,
    cancelled,
    dependency,
    failure_limit,
};

[[nodiscard]] std::string_view to_string(TaskState state);
[[nodiscard]] std::string_view to_string(Reason reason);

/// Whether the state is done, failed or cancelled.
[[nodiscard]] constexpr bool has_ended(TaskState state) {
    return state >= TaskState::done;
}

struct TaskCounts {
    std::int64_t held = 0;
    std::int64_t waiting = 0;
    std::int64_t ready = 0;
    std::int64_t running = 0;
    std::int64_t done = 0;
    std::int64_t failed = 0;
    std::int64_t cancelled = 0;

    [[nodiscard]] std::int64_t ended() const { return done + failed + cancelled; }
    [[nodiscard]] std::int64_t total() const { return held + waiting + ready + running + ended(); }
};

/// What a job, a task or an attempt runs. Only that of a whole job still has its placeholders.
struct Work {
    std::vector<std::string> command{};
    std::string shell{};  ///< This is set in place of `command`.
    std::string directory{};
    std::string stdin_path{};
    std::string stdout_path{};
    std::string stderr_path{};
    std::vector<std::string> inputs{};
    std::vector<std::string> outputs{};
    std::string container{};
    Resources resources = Resources();
    std::string command_label{};  ///< If this is set, people are shown it in place of the command.
};

/// The progress of a job that stands for more work than its own tasks, as the job's submitter reports it.
struct JobProgress {
    std::string unit{};  ///< What is counted, in the singular, such as "shard".
    double done = 0;
    double total = 0;                ///< It may be an estimate.
    std::int64_t failed = 0;         ///< How many pieces of the work have failed.
    std::optional<Duration> pace{};  ///< How long one unit takes, if the submitter knows.
};

struct JobStatus {
    JobId id{};
    TaskState state = TaskState::ready;
    TaskCounts counts{};
    std::string name{};
    std::string owner{};
    std::string project{};
    int priority = 0;
    Resources resources = Resources();
    Timestamp submitted{};
    std::optional<Timestamp> started{};
    std::optional<Timestamp> ended{};
    std::int64_t stopping = 0;  ///< Tasks that a launcher has yet to give up after a cancel or hold.
    std::int64_t version = 0;   ///< A counter that grows with every change to the job.
    std::string key{};          ///< The key as submitted, or the one that the client generated.
    /// Whether its tasks have programs of their own. Some may then need other than `resources`.
    bool workflow = false;
    std::optional<Target> submitted_by{};  ///< The task that submitted it, if one did.
    bool open = false;                     ///< Whether it takes more tasks.
    std::optional<Work> work{};            ///< It is set only on request.
    /// What an administrator has done to it, such as "held by an administrator (it fills the disk)".
    std::optional<std::string> notice{};
    std::optional<Duration> mean_run_time{};  ///< The mean of its attempts that have ended.
    std::optional<JobProgress> progress{};
    /// The job under which it is listed. It is absent while this job is unfinished and that one is not.
    std::optional<JobId> part_of{};
    /// Whether `update`, `retry` or a range has given some tasks other settings than `resources` and `work`.
    bool has_changed_tasks = false;
    /// Whether its tasks have left output files, fetched or not. It is absent until the job has ended.
    std::optional<bool> has_output_files{};
};

/// What an attempt's `detail` says, in a form for programs. Most details have no code.
enum class DetailCode {
    node_drained,      ///< It was interrupted because an administrator had drained its node.
    input_unreadable,  ///< Its node could not read the range of its inline input.
    bad_path,          ///< It could not start because of the file or directory `detail_path`.
    forbidden_path,    ///< This is like `bad_path`, but the cause was a lack of permission.
};

struct Attempt {
    int number = 0;
    std::string host{};
    /// It is absent if the launcher was lost before it reported a start.
    std::optional<Timestamp> started{};
    std::optional<Timestamp> ended{};
    std::optional<Reason> reason{};
    std::optional<int> exit_code{};
    std::optional<int> signal{};
    std::optional<Duration> cpu_time{};
    std::optional<std::int64_t> peak_memory{};  ///< It is in bytes.
    std::string detail{};
    std::string site{};
    std::optional<Work> work{};  ///< It is set only on request.
    bool submits_child_job = false;
    std::string version{};  ///< The version in which the task ran, if that differs from the submitted one.
    /// If it has failed, the file that has its standard error, as far as that is known.
    std::string stderr_path{};
    std::optional<DetailCode> detail_code{};
    std::string detail_path{};
};

enum class Stream { out, err };

/// A part of a stream that is not in its TaskOutput. Unless it has a path, it is at the gateway.
struct Overflow {
    Stream stream = Stream::out;
    /// Release 0.1.0 left long output in a file on its node. A relative path is one of the task's output
    /// files.
    std::string host{};
    std::string path{};
    std::int64_t size = 0;
    std::int64_t dropped = 0;  ///< Bytes that are gone, because they were purged or cut.

    [[nodiscard]] bool is_stored() const { return path.empty() && size > 0; }
};

struct ParameterValue {
    std::string name{};
    std::string value{};
};

struct TaskStatus {
    TaskIndex index = 0;
    TaskState state = TaskState::ready;
    std::optional<int> exit_code{};
    std::optional<int> signal{};
    std::optional<Reason> reason{};
    int attempts = 0;
    /// Its entry of `lines` or `commands`, its name, or its parameters as in "size=3 seed=1".
    std::optional<std::string> line{};
    std::vector<Attempt> history{};
    std::vector<Overflow> overflow{};
    /// The `version` of a task that has a name. In a workflow it is a digest of its commands, variables,
    /// scripts and programs.
    std::optional<std::string> version{};
    std::vector<ParameterValue> parameters{};
    std::optional<Work> work{};        ///< It is set only on request.
    std::optional<JobId> child_job{};  ///< The latest job that has done this task's work, if one has.
};

struct TaskPage {
    std::vector<TaskStatus> tasks{};
    std::optional<TaskIndex> next{};  ///< Where the next page starts, if there is one.
};

/// What the newest attempt at a task printed.
struct TaskOutput {
    TaskIndex index = 0;
    int attempt = 0;
    std::string out{};
    std::string err{};
    std::vector<Overflow> overflow{};
};

struct OutputPage {
    std::vector<TaskOutput> tasks{};  ///< Only tasks that printed something are listed.
    std::optional<TaskIndex> next{};
    bool blocked = false;  ///< Whether the page stops because task `next` has not ended.
};

}  // namespace htcgrid
