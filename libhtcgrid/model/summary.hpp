// A job at a glance. Of a large one only so many tasks are looked at.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

/// Tasks that have failed in the same way.
struct FailureGroup {
    Reason reason = Reason::exit;
    std::optional<int> exit_code;  ///< Only if that is the reason, like the signal.
    std::optional<int> signal;
    std::int64_t tasks = 0;
    std::vector<TaskIndex> examples;  ///< The first few.
};

struct JobSummary {
    std::vector<std::string> command;  ///< Empty if each task has its own.
    std::string directory;
    std::string site;
    std::vector<FailureGroup> failures;       ///< The largest first.
    std::vector<Duration> run_times;          ///< Of tasks that are done, the shortest first.
    std::optional<std::int64_t> peak_memory;  ///< The highest among those.
};

struct GraphNode {
    TaskIndex index = 0;
    std::optional<std::string> name;
    TaskState state = TaskState::ready;
};

/// Empty for a job whose tasks do not wait for each other.
struct JobGraph {
    std::vector<GraphNode> nodes;
    std::vector<Edge> edges;
    bool is_whole = true;
};

}  // namespace htcgrid
