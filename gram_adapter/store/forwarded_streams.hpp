// Streams that are on their way to clients, and how far each has come.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gram_adapter/store/grid_jobs.hpp"
#include "gram_adapter/store/streams.hpp"

namespace htcgrid::store {

enum class ForwardedStreamId : std::int64_t {};

struct ForwardedStream {
    JobId source{};
    Stream stream = Stream::out;
    std::string url;
    std::string peer;     ///< The ADDRESS:PORT to connect to.
    bool follows = true;  ///< If false, the forwarding ends once it has caught up.
    StreamPosition position{};
};

/// The job's last notification waits for its streams.
void add_forwarded_stream(Ledger& ledger, GridJobId job, const ForwardedStream& forwarded);
void remove_forwarded_streams(Ledger& ledger, GridJobId job);

// The rest of this file is for the event service (seg/).

struct StoredForwardedStream {
    ForwardedStreamId id{};
    GridJobId job{};
    std::string owner;
    ForwardedStream forwarded;
    int failures = 0;
    Duration due_in{};
};

[[nodiscard]] bool has_forwarded_streams(db::Connection& connection);
/// Returns the streams whose source job has changed since they last caught up, the longest overdue first.
[[nodiscard]] std::vector<StoredForwardedStream> forwarded_streams_with_new_output(
    db::Connection& connection);

/// Records a failure that is reported to the client when the job ends. The forwarding goes on.
void note_forwarding_failure(db::Connection& connection, ForwardedStreamId id, const std::string& failure);

/// Call this before sending a piece, and one of the three below afterwards.
void begin_sending_piece(db::Connection& connection, ForwardedStreamId id);
void advance_forwarded_stream(db::Connection& connection, ForwardedStreamId id, const StreamPiece& delivered);
void postpone_forwarded_stream(db::Connection& connection, ForwardedStreamId id, Duration pause);
void end_forwarded_stream(db::Connection& connection, ForwardedStreamId id,
                          const std::optional<std::string>& failure);

}  // namespace htcgrid::store
