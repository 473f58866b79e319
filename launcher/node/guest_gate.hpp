// The launcher's side of launcher/shepherd/guest.hpp. A guest's owner can make it say anything, so here it
// is held to its own task's files, output and result.
#pragma once

#include <array>
#include <map>

#include "launcher/node/task.hpp"
#include "libhtcgrid/system/files.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

[[nodiscard]] wire::FilePiece piece_for_guest(const wire::NodeSetup& setup, const Task& task,
                                              const wire::PieceRequest& request);

/// For one task.
class GuestGate {
public:
    /// Stores the pieces of output files, and returns what else of the message is safe to pass on.
    [[nodiscard]] wire::FromShepherd vet(const wire::NodeSetup& setup, const Task& task, Duration run_time,
                                         const wire::FromShepherd& message);

private:
    void store_piece(const fs::path& file, const wire::Chunk& chunk);
    [[nodiscard]] wire::Result vet_result(const wire::Result& told) const;

    std::array<std::int64_t, 2> captured_{};
    std::int64_t chunks_ = 0;
    std::map<int, std::int64_t> stored_;  ///< The size of each part that is a file.
};

}  // namespace htcgrid::node
