#pragma once

#include <span>

#include <htcgrid/job.hpp>

#include "launcher/shepherd/leash.hpp"
#include "launcher/shepherd/output_sink.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::node {

struct WatchRules {
    Duration time_limit{};  ///< Zero for none.
    Duration kill_grace{};
    int warning_signal = 0;
    std::optional<Duration> warn_after;
    bool warns_of_partition_end = false;
    std::int64_t memory_limit = 0;  ///< Zero for none.
    /// For a guest, which must check the launcher's word that its task is over its memory limit.
    bool checks_memory = false;
    std::string proxy_path;  ///< Where a renewed proxy is to be put.
};

/// Passes on a task's output until its first process and all its descendants are gone, ending them if
/// it must. Fills in the result's ending, status, CPU time and peak memory.
/// `child_signals` is a signalfd for SIGCHLD.
void watch_task(pid_t leader, const WatchRules& rules, std::span<OutputSink> sinks, Leash& leash,
                int child_signals, wire::Result& result);

}  // namespace htcgrid::node
