#pragma once

#include <span>

#include <htcgrid/job.hpp>

#include "launcher/shepherd/inline_input.hpp"
#include "launcher/shepherd/launcher_connection.hpp"
#include "launcher/shepherd/output_sink.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::node {

struct WatchRules {
    Duration time_limit{};  ///< Zero means no limit.
    Duration kill_grace{};
    Warning warning = Warning();
    std::optional<Duration> warn_after;
    bool warns_of_partition_end = false;
    std::int64_t memory_limit = 0;  ///< Zero means no limit.
    /// Whether to measure again when the launcher says that the task is over its memory limit, as a guest
    /// must.
    bool checks_memory = false;
    std::string proxy_path;      ///< Where a renewed proxy is to be put.
    InputPipe* input = nullptr;  ///< The pipe to keep filled, if the task reads one.
};

/// Forwards a task's output until its first process and all its descendants are gone, and kills them if
/// necessary. Fills in the result's ending, status, CPU time and peak memory. `child_signals` is a signalfd
/// for SIGCHLD.
void watch_task(pid_t leader, const WatchRules& rules, std::span<OutputSink> sinks,
                LauncherConnection& launcher, int child_signals, wire::Result& result);

}  // namespace htcgrid::node
