// Reads the file of --tasks.
#pragma once

#include "cli/submission/submission.hpp"

namespace htcgrid::cli {

/// The file has a task in JSON on each line, or one JSON list of tasks. Empty lines and # comments are
/// skipped. Each task is checked against the job, so that an error can name its line.
void add_tasks_from_file(Submission& submission, const std::string& path, bool is_local);

}  // namespace htcgrid::cli
