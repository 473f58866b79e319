// What accounting knows of a job.
#pragma once

#include <optional>
#include <string>

#include <htcgrid/status.hpp>

namespace htcgrid {

/// A job that is retried after its end has a further record, which counts only the further work.
struct JobRecord {
    JobId job{};
    std::string user;
    std::string group;
    std::string project;
    std::string subject;  ///< The name in the certificate that submitted it.
    std::string name;
    std::int64_t cores = 0;  ///< What most of its tasks ask for.
    Timestamp submitted;
    std::optional<Timestamp> started;
    std::optional<Timestamp> ended;
    std::optional<TaskState> state;  ///< It is absent until the job has ended.
    std::int64_t tasks = 0;          ///< How many runs have ended, other than by a loss or an interruption.
    double core_hours = 0;
    double cpu_hours = 0;
    std::int64_t peak_memory = 0;
};

}  // namespace htcgrid
