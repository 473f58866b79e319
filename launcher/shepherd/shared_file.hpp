// Appends the output of an ended task to a file that several tasks share, in one piece and exactly once.
//
// The file is locked during the append. A note of the append is written first, so that the next writer can
// undo an append that was interrupted. Afterwards the note is renamed to the task's record (stream_file.hpp).
// If the launcher is lost before the result is stored, the next attempt finds that record and adds nothing.
#pragma once

#include "libhtcgrid/base/files.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// Undoes an interrupted append. That needs the append's spool file, so call this before deleting one.
void repair_shared_file(const fs::path& path, const fs::path& record);

/// Throws if a file cannot be written. That file then holds none of the order's output.
void execute_file_order(const wire::FileOrder& order);

}  // namespace htcgrid::node
