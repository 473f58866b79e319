#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/error.hpp>
#include <htcgrid/incomplete_output.hpp>
#include <htcgrid/job.hpp>
#include <htcgrid/status.hpp>

namespace htcgrid {

namespace api {
class Gateway;
}

struct TaskQuery {
    TaskIndex from = 0;
    int limit = 1000;
    std::optional<TaskState> state{};
    bool with_work = false;  ///< Whether to fill in the `work` of the tasks and their attempts.
};

/// Which tasks an update or a retry is for, and what changes in them.
struct TaskUpdate {
    /// Only these members may be set: command, shell, resources, max_memory, max_time, site, priority,
    /// retries, environment, directory and container. The command has the job's placeholders.
    TaskSpec changes = TaskSpec();
    std::optional<IndexRange> tasks{};  ///< By default it is for all of the target's tasks. The step is 1.
    std::optional<Reason> reason{};     ///< If this is set, only tasks that have ended so are taken.
    bool cancelled = false;             ///< Whether a retry also takes the tasks that the user has cancelled.
    std::optional<int> max_running{};   ///< A new limit for the whole job.
};

struct OutputQuery {
    TaskIndex from = 0;
    TaskIndex to = std::numeric_limits<TaskIndex>::max();
    bool unfinished = false;  ///< Include tasks that have not ended, rather than stop at the first.
};

/// A connection to a gateway, for one thread at a time. Every call throws Error on failure, and survives a
/// restart of the gateway.
class Client {
public:
    /// Uses the gateway at $HTCGRID_URL, or else the personal one in $HTCGRID_HOME, by default ~/.htcgrid.
    Client();
    explicit Client(const std::filesystem::path& home);
    Client(Client&& other) noexcept;
    Client& operator=(Client&& other) noexcept;
    ~Client();

    /// Once this returns, the job is durable.
    JobId submit(JobDescription job);
    /// Adds tasks to an open job, or to the job of the calling task, and returns their first and last index.
    IndexRange add_tasks(JobId job, NewTasks tasks);
    /// The job takes no more tasks from outside, and ends when all its tasks have.
    void close(JobId job);
    /// Stores a file for use as an input, unless it is there already, and returns its digest.
    std::string upload(const std::filesystem::path& file);

    JobStatus status(JobId job);
    TaskPage tasks(JobId job, const TaskQuery& query = {});
    /// Returns what the tasks printed, including long output. If some of it is missing, this throws
    /// IncompleteOutput, which holds the rest.
    OutputPage output(JobId job, const OutputQuery& query = {});
    /// Returns when the job has ended or the time is up, whichever is first.
    JobStatus wait(JobId job, std::optional<Duration> timeout = {});
    /// Explains why the job or task waits, or why it failed.
    std::string why(const Target& target);
    /// Writes the job's output files under `directory`, and returns their number. It replaces no file
    /// that is newer than the job: it then writes the output beside that file, and throws at the end.
    std::int64_t fetch(const Target& target, const std::filesystem::path& directory);

    // Each returns the number of tasks that it affected.
    std::int64_t cancel(const Target& target);
    std::int64_t hold(const Target& target);
    std::int64_t release(const Target& target);
    std::int64_t retry(const Target& target, const TaskUpdate& update = {});
    /// Changes the tasks that have not started, or have ended without success.
    std::int64_t update(const Target& target, const TaskUpdate& update);
    std::int64_t purge(const Target& target);

private:
    std::unique_ptr<api::Gateway> gateway_;
};

}  // namespace htcgrid
