// A GRAM job's stdout or stderr as one stream: that of its tasks in order, each with only its newest
// attempt. These check no owner.
#pragma once

#include <optional>
#include <string>
#include <vector>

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
    bool starts_over = false;  ///< A task ran again, and printed other text than the reader has of it.
    // These two come with the last piece of a stream that is over.
    std::optional<std::string> loss;  ///< Why part of the stream is missing.
    std::vector<std::string> files;   ///< The output files that have held the long parts of the stream.
};

/// About a megabyte at most. It goes no further than the first task that has not ended.
[[nodiscard]] StreamPiece read_stream(db::Connection& connection, JobId job, Stream stream,
                                      const StreamPosition& from);

/// Notes that a client has the stream up to this last piece, so that the job may expire.
void mark_stream_delivered(db::Connection& connection, JobId job, const StreamPiece& last);

[[nodiscard]] StreamPosition start_of_last_lines(db::Connection& connection, JobId job, Stream stream,
                                                 int lines);

[[nodiscard]] std::int64_t stream_size(db::Connection& connection, JobId job, Stream stream);

}  // namespace htcgrid::store
