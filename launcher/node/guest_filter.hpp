// This is the launcher's side of launcher/shepherd/guest.hpp. A guest's owner can make it send anything, so
// its messages are restricted here to its own task's files, output and result.
#pragma once

#include <array>
#include <map>

#include "launcher/node/task.hpp"
#include "libhtcgrid/base/files.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

[[nodiscard]] wire::FilePiece piece_for_guest(const wire::NodeSetup& setup, const Task& task,
                                              const wire::PieceRequest& request);

/// Filters a guest's messages about one task.
class GuestFilter {
public:
    /// Stores the pieces of output files, and returns what else in the message is safe to forward.
    [[nodiscard]] wire::FromShepherd check(const wire::NodeSetup& setup, const Task& task, Duration run_time,
                                           const wire::FromShepherd& message);

private:
    void store_piece(const fs::path& file, const wire::Chunk& chunk);
    [[nodiscard]] wire::Result check_result(const wire::Result& reported) const;

    std::array<std::int64_t, 2> captured_{};
    std::int64_t chunks_ = 0;
    std::map<int, std::int64_t> stored_;  ///< The bytes stored of each output file, by output number.
};

}  // namespace htcgrid::node
