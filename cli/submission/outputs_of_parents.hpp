// Tells the user when new tasks would start before the outputs that they wait for have come back.
#pragma once

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::cli {

/// Throws if the job names an unfetched output of a job that it waits for. If it names none, it may still
/// read one, so a note is printed. A held job is left alone, since its user can fetch before releasing it.
void check_outputs_of_parents(api::Gateway& gateway, const JobDescription& job);

/// Prints a note if a task of the job's list waits for one that has outputs.
void note_outputs_within(const JobDescription& job);

}  // namespace htcgrid::cli
