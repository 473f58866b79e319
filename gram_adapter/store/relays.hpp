// Streams that are on their way to clients, and how far each has come.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gram_adapter/store/grid_jobs.hpp"
#include "gram_adapter/store/streams.hpp"

namespace htcgrid::store {

enum class RelayId : std::int64_t {};

struct Relay {
    JobId source{};
    Stream stream = Stream::out;
    std::string url;
    std::string peer;     ///< The ADDRESS:PORT to connect to.
    bool follows = true;  ///< If false, the relay ends once it has caught up.
    StreamPosition position{};
};

/// The job's last notification waits for its relays.
void add_relay(Ledger& ledger, GridJobId job, const Relay& relay);
void remove_relays(Ledger& ledger, GridJobId job);

// The rest of this file is for the event service (seg/).

struct StoredRelay {
    RelayId id{};
    GridJobId job{};
    std::string owner;
    Relay relay;
    int failures = 0;
    Duration due_in{};
};

[[nodiscard]] bool has_relays(db::Connection& connection);
/// Returns the relays whose source job has changed since they last caught up, the longest overdue first.
[[nodiscard]] std::vector<StoredRelay> relays_with_new_output(db::Connection& connection);

/// Records a failure that is reported to the client when the job ends. The relay keeps sending.
void note_relay_failure(db::Connection& connection, RelayId id, const std::string& failure);

/// Call this before sending a piece, and one of the three below afterwards.
void begin_relay_piece(db::Connection& connection, RelayId id);
void advance_relay(db::Connection& connection, RelayId id, const StreamPiece& delivered);
void postpone_relay(db::Connection& connection, RelayId id, Duration pause);
void end_relay(db::Connection& connection, RelayId id, const std::optional<std::string>& failure);

}  // namespace htcgrid::store
