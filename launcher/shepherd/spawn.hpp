#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <span>

#include "launcher/shepherd/task_process.hpp"
#include "libhtcgrid/base/fd.hpp"

namespace htcgrid::node {

/// Has the kernel kill a task's process group when the shepherd dies, even if the launcher dies with it.
///
/// It is a pipe that nobody writes to, whose ends ask for SIGKILL in place of SIGIO. Whichever end is closed
/// first at our death makes the other send that signal.
class GroupKiller {
public:
    GroupKiller();
    /// The kernel remembers the group itself, so a number that is used again later is not at risk.
    void set_group(pid_t leader) const;

private:
    std::array<Fd, 2> ends_;
};

/// The limits of a job that differ from the shepherd's, each capped at the hard limit.
using ProcessLimits = std::vector<std::pair<int, rlimit>>;
[[nodiscard]] ProcessLimits limits_for(std::span<const SoftLimit> soft_limits);

/// Starts the task's program in our directory, with these as descriptors 0 to 2, no blocked signals
/// and a process group of its own. Throws, with the cause and the remedy, if it cannot be run.
/// The caller must have one thread and no signal handlers.
[[nodiscard]] pid_t spawn_task(const TaskProcess& spec, const std::array<int, 3>& streams,
                               const ProcessLimits& limits);

}  // namespace htcgrid::node
