// Works out exactly what one task runs. Nothing here does I/O.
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
    shared,   ///< Several tasks write the file, so the output is appended when the task ends.
};

struct StreamSpec {
    std::string path;  ///< If this is empty, the stream is captured.
    StreamMode mode = StreamMode::replace;
    std::string writer;  ///< An id that is the same for all attempts of this task, and for no other task.
    bool captures_too = false;
    bool is_kept = false;  ///< Whether the whole stream must reach the store, even if it has a path.
};

struct TaskSpec {
    std::vector<std::string> arguments;
    std::vector<std::string> environment;
    std::string search_path;
    std::string directory;
    std::string stdin_path;
    StreamSpec out;
    StreamSpec err;
    std::vector<std::string> outputs;
    std::string proxy_path;         ///< Where to write the delegated proxy, if the task has one.
    std::string inline_input_path;  ///< Where to write the inline input, if the task has one.
    std::chrono::milliseconds time_limit{};
    std::chrono::milliseconds cpu_limit{};
    std::optional<Duration> warn_after;
    /// Whether the warning is for the partition's end, and not for the task's own limit.
    bool warns_of_partition_end = false;
};

/// Returns zero for no limit. A job's limits apply to its program, and not to its stage tasks.
[[nodiscard]] std::int64_t memory_limit_of(const wire::Command& command, const wire::TaskDetail& detail);

/// Returns the digests of the input files that the task needs.
[[nodiscard]] std::vector<std::string> digests_of(const wire::Command& command,
                                                  const wire::TaskDetail& detail);

/// In the environment the job's variables override the defaults, and htcgrid's own override the job's.
[[nodiscard]] TaskSpec make_task_spec(const wire::Command& command, const wire::RunTask& task,
                                      const Account& account, const wire::NodeSetup& setup);

/// Works out how to run a program of a DAG node.
[[nodiscard]] TaskSpec make_dag_program_spec(const wire::Program& program, const wire::Command& command,
                                             const wire::RunTask& task, const Account& account,
                                             const wire::NodeSetup& setup);

/// Sets the result's next step, for a DAG node that has already failed `failures` times.
void decide_next_step(const wire::Step& step, int failures, wire::Result& result);

}  // namespace htcgrid::node
