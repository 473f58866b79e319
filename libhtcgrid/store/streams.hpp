// A GRAM job's stdout or stderr as one stream: that of its tasks in order, each with all its attempts.
// These check no owner.
#pragma once

#include <string>

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// `skip` bytes into the first chunk that does not come before this key.
struct StreamPosition {
    TaskIndex index = 1;
    int attempt = 0;
    int part = 0;
    std::int64_t offset = 0;
    std::int64_t skip = 0;
};

struct StreamPiece {
    std::string bytes;
    StreamPosition next;
    bool has_caught_up = true;
    bool is_over = true;       ///< No more can come than there now is.
    std::int64_t version = 0;  ///< Of the job.
};

/// About a megabyte at most. It goes no further than the first task that has not ended.
[[nodiscard]] StreamPiece read_stream(db::Connection& connection, JobId job, Stream stream,
                                      const StreamPosition& from);

[[nodiscard]] StreamPosition start_of_last_lines(db::Connection& connection, JobId job, Stream stream,
                                                 int lines);

[[nodiscard]] std::int64_t stream_size(db::Connection& connection, JobId job, Stream stream);

}  // namespace htcgrid::store
