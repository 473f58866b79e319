#pragma once

#include <htcgrid/job.hpp>

namespace htcgrid {

/// Throws if two tasks of a sweep or a list of lines would write the same file, as far as the description
/// shows: by their streams, their outputs, or a `>` in their shell command.
void check_tasks_write_different_files(const JobDescription& job);

}  // namespace htcgrid
