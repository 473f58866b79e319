#include "gram_adapter/store/streams.hpp"

#include <utility>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/rerun_output.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/forwarded_streams.sql.hpp"
#include "schemas/output.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr int chunks_per_page = 8;

struct Bounds {
    std::int64_t version = 0;
    TaskIndex last = 0;  // The last task whose output can be read.
    bool is_over = true;
};

Bounds read_bounds(db::Connection& connection, JobId job) {
    constexpr std::array unfinished{TaskState::held, TaskState::waiting, TaskState::ready,
                                    TaskState::running};
    Bounds bounds;
    for (db::Row row : connection.run(sql::read_stream_bounds, job)) {
        row.read(bounds.version);
        bounds.last = row.next<std::optional<TaskIndex>>().value_or(highest_index - 1);
        for (const TaskSpan& span : read_spans(connection, job, 1, unfinished, 1)) {
            bounds.is_over = span.indices.first > bounds.last;
            bounds.last = std::min(bounds.last, span.indices.first);
        }
    }
    return bounds;
}

using api::output_number_of;

/// So much of a stream is compared when its task runs again. A reader that has more starts over.
constexpr std::int64_t most_compared = 8 * mebibyte;

std::string read_chunk(db::Row& row, StreamPosition& key) {
    row.read(key.index, key.attempt, key.output_number, key.offset);
    return ChunkReader{}.read(row, key.offset);
}

/// The beginning of one attempt's stream, as it was captured.
struct Captured {
    std::string text;
    std::int64_t last_offset = 0;  // The offset at which its last chunk starts.
};

/// Reads the chunks that start before `end`.
Captured read_captured(db::Connection& connection, JobId job, const StreamPosition& end) {
    Captured captured;
    ChunkReader reader;
    for (db::Row row : connection.run(sql::read_captured_chunks, job, end.index, end.attempt,
                                      end.output_number, end.offset)) {
        row.read(captured.last_offset);
        captured.text += reader.read(row, captured.last_offset);
    }
    return captured;
}

/// Returns the position that follows the first `size` bytes of the captured stream that `within` is in.
StreamPosition position_after(db::Connection& connection, JobId job, StreamPosition within,
                              std::int64_t size) {
    within.offset = size;
    const std::int64_t chunk_start = read_captured(connection, job, within).last_offset;
    return {within.index, within.attempt, within.output_number, chunk_start, size - chunk_start};
}

/// Moves a reader's position from an earlier attempt to the newest one. The position stays as it is while the
/// newest attempt has printed too little to compare.
RerunOutput follow_rerun(db::Connection& connection, JobId job, Stream stream, bool has_ended,
                         StreamPosition& position) {
    if (position.attempt == 0) return RerunOutput::continues;
    const int newest = connection.run(sql::read_counted_attempt, job, position.index).front().next<int>();
    if (newest == position.attempt) return RerunOutput::continues;
    if (newest == 0) return RerunOutput::undecided;

    const bool can_compare =
        position.output_number == output_number_of(stream) && position.offset <= most_compared;
    const std::string given = can_compare ? read_captured(connection, job, position).text : "";
    const StreamPosition end{position.index, newest, output_number_of(stream), std::ssize(given)};
    const RerunOutput rerun = can_compare
                                  ? compare_rerun(given, read_captured(connection, job, end).text, has_ended)
                                  : RerunOutput::differs;
    if (rerun == RerunOutput::differs) position = {end.index, newest};
    if (rerun == RerunOutput::continues) position = position_after(connection, job, end, std::ssize(given));
    return rerun;
}

void add_overflows(db::Connection& connection, JobId job, Stream stream, TaskIndex last, StreamPiece& piece) {
    for (db::Row row : connection.run(sql::read_stream_overflows, job, output_number_of(stream), last)) {
        const Overflow overflow = read_overflow(row);
        if (overflow.is_stored()) {
            piece.long_stream = stream;
        } else if (overflow.path.empty()) {
            piece.loss = "part of it has been purged";
        } else if (overflow.path.starts_with('/')) {
            piece.loss = "the rest of it is in a file on its node, which 'htcgrid status --tasks' names";
        } else {
            piece.files.push_back(overflow.path);
            if (overflow.dropped > 0) piece.loss = "it was cut at the limit overflow_output";
        }
    }
}

}  // namespace

StreamPiece read_stream(db::Connection& connection, JobId job, Stream stream, const StreamPosition& from) {
    StreamPiece piece;
    connection.read_consistently([&] {
        const auto [version, last, is_over] = read_bounds(connection, job);
        piece = {.next = from, .has_caught_up = false, .is_over = is_over, .version = version};
        StreamPosition& next = piece.next;
        const RerunOutput rerun = follow_rerun(connection, job, stream, is_over || next.index < last, next);
        piece.starts_over = rerun == RerunOutput::differs;
        if (rerun == RerunOutput::undecided) {
            piece.has_caught_up = true;
            return;
        }
        while (!piece.has_caught_up && std::ssize(piece.bytes) < mebibyte) {
            const db::Rows chunks =
                connection.run(sql::read_stream_onwards, job, stream, next.index, next.attempt,
                               next.output_number, next.offset, last, chunks_per_page);
            piece.has_caught_up = chunks.size() < chunks_per_page;
            for (db::Row row : chunks) {
                if (std::ssize(piece.bytes) >= mebibyte) {
                    piece.has_caught_up = false;
                    break;
                }
                const std::string data = read_chunk(row, next);
                piece.bytes += data.substr(std::min(std::exchange(next.skip, 0), std::ssize(data)));
                ++next.offset;
            }
        }
        // Otherwise each read of a stream that stays empty would search the output of all ended tasks.
        if (piece.has_caught_up && next.index < last) next = {.index = last};
        if (piece.has_caught_up && is_over) add_overflows(connection, job, stream, last, piece);
    });
    return piece;
}

void mark_stream_delivered(db::Connection& connection, JobId job, const StreamPiece& last) {
    if (last.files.empty() && !last.long_stream) return;
    connection.transact([&] {
        restart_expiry(connection, job);
        connection.send(sql::mark_stream_delivered, job,
                        db::bytea_column(last.files, [](std::string_view name) { return name; }),
                        last.long_stream ? output_number_of(*last.long_stream) : 0);
    });
}

StreamPosition start_of_last_lines(db::Connection& connection, JobId job, Stream stream, int lines) {
    StreamPosition position{.index = read_bounds(connection, job).last + 1};
    std::int64_t seen = 0;
    for (;;) {
        const db::Rows chunks =
            connection.run(sql::read_stream_backwards, job, stream, position.index, position.attempt,
                           position.output_number, position.offset, chunks_per_page);
        if (chunks.empty()) return {};
        for (db::Row row : chunks) {
            const std::string data = read_chunk(row, position);
            for (std::int64_t end = std::ssize(data); end > 0; --end) {
                ++seen;
                // The stream's last newline ends a line, and starts none.
                if (seen <= limits::tail_bytes && (seen == 1 || data[end - 1] != '\n' || --lines > 0))
                    continue;
                position.skip = end;
                return position;
            }
        }
    }
}

std::int64_t stream_size(db::Connection& connection, JobId job, Stream stream) {
    return connection.run(sql::measure_stream, job, stream, read_bounds(connection, job).last)
        .front()
        .next<std::int64_t>();
}

}  // namespace htcgrid::store
