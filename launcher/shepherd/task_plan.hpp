// Works out exactly what one task runs. No I/O.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/system/host.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

struct StreamPlan {
    std::string path;      ///< Empty to capture the stream.
    bool appends = false;  ///< Other tasks of the job write to the same file.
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
};

/// The environment is the job's, over a few defaults and under what htcgrid must set. Nothing of the
/// launcher's own gets in.
[[nodiscard]] TaskPlan plan_task(const wire::Command& command, const wire::RunTask& task,
                                 const Account& account, const std::string& scratch);

}  // namespace htcgrid::node
