// A GRAM job's stdout or stderr as one stream: the output of its tasks in order, each with only its newest
// attempt. These functions check no owner.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// A position is `skip` bytes into the first chunk whose key is not less than the other four members.
struct StreamPosition {
    TaskIndex index = 1;
    int attempt = 0;
    int output_number = 0;
    std::int64_t offset = 0;
    std::int64_t skip = 0;
};

struct StreamPiece {
    std::string bytes;
    StreamPosition next;
    bool has_caught_up = true;
    bool is_over = true;       ///< The tasks have ended, so the stream will not grow.
    std::int64_t version = 0;  ///< The job's version when the piece was read.
    bool starts_over = false;  ///< A task ran again, and printed other text than the reader has of it.
    // These two come with the last piece of a stream that is over.
    std::optional<std::string> loss;      ///< Why part of the stream is missing.
    std::vector<std::string> files;       ///< The output files that have held the long parts of the stream.
    std::optional<Stream> long_stream{};  ///< This is set at the end of a stream that its job is kept for.
};

/// Reads about a megabyte at most, and goes no further than the first task that has not ended.
[[nodiscard]] StreamPiece read_stream(db::Connection& connection, JobId job, Stream stream,
                                      const StreamPosition& from);

/// Notes that a client has the stream up to this last piece, so that the job may expire.
void mark_stream_delivered(db::Connection& connection, JobId job, const StreamPiece& last);

[[nodiscard]] StreamPosition start_of_last_lines(db::Connection& connection, JobId job, Stream stream,
                                                 int lines);

[[nodiscard]] std::int64_t stream_size(db::Connection& connection, JobId job, Stream stream);

}  // namespace htcgrid::store
