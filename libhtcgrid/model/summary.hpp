// A summary of one job. For a large job, only a limited number of tasks is examined.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

/// Tasks that have failed in the same way.
struct FailureGroup {
    Reason reason = Reason::exit;
    std::optional<int> exit_code;  ///< This and `signal` are each set only if they are the reason.
    std::optional<int> signal;
    std::int64_t tasks = 0;
    std::vector<TaskIndex> examples;  ///< The first few of these tasks.
};

struct JobSummary {
    std::vector<std::string> command;  ///< It is empty if each task has its own command.
    std::string directory;
    std::string site;
    std::vector<FailureGroup> failures;       ///< The largest group comes first.
    std::vector<Duration> run_times;          ///< The run times of tasks that are done, the shortest first.
    std::optional<std::int64_t> peak_memory;  ///< The highest peak among those tasks.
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

}  // namespace htcgrid
