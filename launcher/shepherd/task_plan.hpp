// Works out exactly what one task runs. No I/O.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "libhtcgrid/system/host.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// How a stream's file is written.
enum class StreamMode {
    replace,  ///< The file is this task's own, and each attempt empties it.
    live,     ///< The output is appended as it comes.
    shared,   ///< Other tasks of the job write the file too, so the output is appended after the task has
              ///< ended.
};

struct StreamPlan {
    std::string path;  ///< Empty to capture the stream.
    StreamMode mode = StreamMode::replace;
    std::string writer;  ///< Is the same for all attempts at this task, and for no other task.
    bool captures_too = false;
    bool is_kept = false;  ///< All of it is to reach the store, even if it has a path.
};

struct TaskPlan {
    std::vector<std::string> arguments;
    std::vector<std::string> environment;
    std::string search_path;
    std::string directory;
    std::string stdin_path;
    StreamPlan out;
    StreamPlan err;
    std::vector<std::string> outputs;
    std::string proxy_path;  ///< Where its delegated proxy is to be put, if it has one.
    std::string feed_path;   ///< Likewise.
    std::chrono::milliseconds time_limit{};
    std::chrono::milliseconds cpu_limit{};
    std::optional<Duration> warn_after;
    bool warns_of_partition_end = false;  ///< The warning is not for a limit of the task's own.
};

/// Zero for none. A job's limits are for its program, and not for its stage tasks.
[[nodiscard]] std::int64_t memory_limit_of(const wire::Command& command, const wire::TaskDetail& detail);

/// Of the files that it needs.
[[nodiscard]] std::vector<std::string> digests_of(const wire::Command& command,
                                                  const wire::TaskDetail& detail);

/// The environment is the job's, over the defaults and under what htcgrid must set.
[[nodiscard]] TaskPlan plan_task(const wire::Command& command, const wire::RunTask& task,
                                 const Account& account, const wire::NodeSetup& setup);

/// For a node of a workflow.
[[nodiscard]] TaskPlan plan_own_program(const wire::Program& program, const wire::Command& command,
                                        const wire::RunTask& task, const Account& account,
                                        const wire::NodeSetup& setup);

/// Adds the verdict on a node that has failed so often before.
void judge_step(const wire::Step& step, int failures, wire::Result& result);

}  // namespace htcgrid::node
