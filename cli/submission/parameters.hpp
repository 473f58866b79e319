#pragma once

#include "cli/submission/submission.hpp"

namespace htcgrid::cli {

/// Gives the job the tables of --param and --table, in the order of the command line. It warns of a parameter
/// that is never used, and of braces that look like a misspelt one.
void add_parameters(JobDescription& job, const SubmitOptions& options);

}  // namespace htcgrid::cli
