// Turns the description of a task into the process to start. Nothing here does I/O.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

struct StreamSpec {
    std::string path;  ///< If this is empty, the stream is captured.
    StreamMode mode = StreamMode::replace;
    std::string writer;  ///< An id that is the same for all attempts of this task, and for no other task.
    bool captures_too = false;
    bool is_kept = false;         ///< Whether the whole stream must reach the store, even if it has a path.
    bool is_sent_at_end = false;  ///< Whether what is captured may wait for the task's end.
    /// Whether all of the file's missing directories are made, and not only the last.
    bool makes_all_directories = false;
};

struct TaskProcess {
    std::vector<std::string> arguments;
    std::vector<std::string> environment;
    std::string search_path;
    std::string directory;
    std::string stdin_path;
    StreamSpec out;
    StreamSpec err;

    std::string result_path;  ///< The file that becomes the standard output, if there is one.
    std::string proxy_path;   ///< Where to write the delegated proxy or token, if the task has one.
    std::chrono::milliseconds time_limit{};
    std::chrono::milliseconds cpu_limit{};
    std::int64_t memory_limit = 0;
    Warning warning = Warning();
    std::optional<Duration> warn_after;
    /// Whether the warning is for the partition's end, and not for the task's own limit.
    bool warns_of_partition_end = false;
};

/// Where and as whom an attempt runs.
struct AttemptSetting {
    const wire::RunTask& order;
    const wire::NodeSetup& node;
    const Account& account;
};

/// In the environment the node's defaults come first, then the job's variables, the task's, and htcgrid's
/// own.
[[nodiscard]] TaskProcess make_process(const ResolvedTask& task, const SharedSpec& shared,
                                       const AttemptSetting& setting);

}  // namespace htcgrid::node
