// Adds the output of a task that has ended to a file that several tasks share: whole, and once.
//
// The file is locked meanwhile. A note of the append is written first, so that the next writer can take out
// the half of one that was cut short. Afterwards the note is renamed to the task's record (stream_file.hpp).
// If the launcher is lost before the result is stored, the next attempt finds that record and adds nothing.
#pragma once

#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// Throws if a file cannot be written, which then holds none of that output.
void carry_out(const wire::FileOrder& order);

}  // namespace htcgrid::node
