#pragma once

#include "launcher/shepherd/launcher_connection.hpp"
#include "launcher/shepherd/task_process.hpp"
#include "libhtcgrid/container/runtime.hpp"

namespace htcgrid::node {

/// Fetches the task's image if the node lacks it, and changes the process so that it runs in the container.
/// The task's limits do not count meanwhile, but it can be stopped, and this then throws Stopped.
[[nodiscard]] container::PreparedContainer put_in_container(TaskProcess& process, const TaskSpec& task,
                                                            const SharedSpec& shared,
                                                            const AttemptSetting& setting,
                                                            LauncherConnection& launcher, int child_signals);

}  // namespace htcgrid::node
