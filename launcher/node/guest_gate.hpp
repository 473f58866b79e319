// The launcher's side of launcher/shepherd/guest.hpp. A guest's owner can make it say anything, so here it
// is held to its own task's files, output and result.
#pragma once

#include "launcher/node/task.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

[[nodiscard]] wire::FilePiece piece_for_guest(const wire::NodeSetup& setup, const Task& task,
                                              const wire::PieceRequest& request);

/// Takes the pieces of output files out of the message and stores them, and makes the rest safe to pass on.
/// `captured` counts the bytes of the task's streams.
void vet_guest_message(const wire::NodeSetup& setup, const Task& task, std::int64_t& captured,
                       wire::FromShepherd& message);

}  // namespace htcgrid::node
