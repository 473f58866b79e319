// Adds the output of a task that has ended to a file that several tasks share: whole, and once.
//
// The file is locked meanwhile. A note of the append is written first, so that the next writer can take out
// the half of one that was cut short. Afterwards the note is renamed to the task's record (stream_file.hpp).
// If the launcher is lost before the result is stored, the next attempt finds that record and adds nothing.
#pragma once

#include "libhtcgrid/system/files.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// Takes out the half of an append that was cut short. That needs its spool file, so it comes before one is
/// deleted.
void mend_shared_file(const fs::path& path, const fs::path& record);

/// Throws if a file cannot be written, which then holds none of that output.
void carry_out(const wire::FileOrder& order);

}  // namespace htcgrid::node
