// What the status page shows of one job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "server/page/failure_groups.hpp"

namespace htcgrid {

struct JobSummary {
    std::vector<std::string> command;  ///< It is empty if each task has its own command.
    std::string command_label;
    std::string directory;
    std::string site;
    std::vector<FailureGroup> failures;  ///< The largest group comes first.
    std::vector<Duration>
        run_times;  ///< The run times of a sample of the tasks that are done, the shortest first.
    std::optional<std::int64_t> peak_memory;  ///< The highest peak of all attempts.
    std::optional<Duration> longest;          ///< The longest of all attempts that were not lost.
    std::int64_t ungrouped =
        0;  ///< How many failed tasks are not in `failures` yet. Later requests group them.
};

/// Some of the tasks of one FailureGroup.
struct FailedTasks {
    std::vector<TaskIndex> indices;
    std::vector<std::string> lines;  ///< The line or name of each, or "" for one that has none.
    std::optional<TaskIndex> next;
};

struct GraphNode {
    TaskIndex index = 0;
    std::optional<std::string> name;
    TaskState state = TaskState::ready;
};

/// The tasks and edges of a job. It is empty if the job's tasks do not wait for each other.
struct JobGraph {
    std::vector<GraphNode> nodes;
    std::vector<Edge> edges;
    bool is_whole = true;
};

/// A file to which a task has written one of its streams.
struct StreamFile {
    Stream stream = Stream::out;
    std::string path;
    std::string site;  ///< The site where the task ran.
    /// It is absent if the gateway cannot read the file, as at a remote site or in site mode. A task at
    /// `site` can.
    std::optional<std::int64_t> size{};
    std::optional<std::string> problem{};  ///< Why the file cannot be read at all.
};

struct StreamFiles {
    std::vector<StreamFile> files;
};

/// A job's tasks as they would run now, for a user who wants to submit them again with changes.
struct DescribedJob {
    std::string name;
    std::string directory;
    std::vector<TaskSpec> tasks{};
    std::vector<std::string> left_out{};  ///< The job's settings that its tasks cannot carry, in words.
};

}  // namespace htcgrid
