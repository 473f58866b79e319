// The temporary directory of a task that has `private_directory`.
#pragma once

#include "launcher/shepherd/layout.hpp"
#include "launcher/shepherd/task_process.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

class PrivateDirectory {
public:
    /// Makes the directory under the process's TMPDIR, and gives the process its private variables and files.
    PrivateDirectory(TaskProcess& process, const TaskSpec& spec, const wire::RunTask& order);

    /// Makes the result an interruption if the task has asked to start again.
    void note_restart_request(wire::Result& result) const;

private:
    ScratchDirectory directory_;
};

}  // namespace htcgrid::node
