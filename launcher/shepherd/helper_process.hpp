// Runs a program that prepares a task's process or follows it, such as one that fetches an image or a file.
#pragma once

#include "launcher/shepherd/launcher_connection.hpp"
#include "launcher/shepherd/task_process.hpp"

namespace htcgrid::node {

struct HelperRunner {
    const wire::NodeSetup& node;
    LauncherConnection& launcher;
    int child_signals = -1;

    /// Returns whether the program has succeeded. Its streams go to the two files. The task's limits do not
    /// count meanwhile, but the task can be stopped, and this then throws Stopped.
    [[nodiscard]] bool run(const TaskProcess& process, const fs::path& out, const fs::path& err) const;
};

}  // namespace htcgrid::node
