// Keeps new tasks from reading an old file in place of an output that has yet to come back. A task may open
// any file, so an old file at an output's path is refused whether or not a command names it.
#pragma once

#include <functional>

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::api {

/// Tasks that are about to be submitted.
struct OutputReaders {
    const JobDescription& job;
    /// Returns whether the tasks see this machine's files. It is called only if there is an old file.
    std::function<bool()> runs_here;
    /// It is told of outputs that the tasks will not see, if there is no old file to be read in their place.
    std::function<void(const std::string&)> on_warning = [](const std::string&) {};
};

/// Throws if a job that the new one waits for has an unfetched output, which the new job names or at whose
/// path there is an old file. A held job is left alone, since its user can fetch before releasing it.
void check_outputs_of_parents(Gateway& gateway, const OutputReaders& readers);

/// Does the same for tasks that are to be added to the job, if some of them come after its earlier tasks.
void check_outputs_of_earlier_tasks(Gateway& gateway, const OutputReaders& readers, JobId job);

/// Throws if a task of the job's list waits for another's output, at whose path there is an old file.
void check_outputs_within(Gateway& gateway, const OutputReaders& readers);

}  // namespace htcgrid::api
