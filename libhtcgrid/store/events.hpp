// The events of all jobs as one stream, which misses none and keeps each job's in order.
//
// Transactions commit in another order than they number their events, so "after number N" would skip
// those of a slow one. A cursor is instead a snapshot of PostgreSQL: which transactions it has read.
// It moves by windows. A window is all that a newer snapshot sees and the cursor does not, and is read
// in pages by number. No transaction is waited for, however long it takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::store {

struct EventCursor {
    std::string read;    ///< The snapshot whose events have all been read.
    std::string window;  ///< The newer snapshot. Its events numbered in (after, last] are still to be read.
    std::int64_t after = 0;
    std::int64_t last = 0;

    [[nodiscard]] bool is_within_window() const { return after < last; }
};

/// Formats the cursor as one line of text.
[[nodiscard]] std::string to_string(const EventCursor& cursor);
[[nodiscard]] std::optional<EventCursor> parse_cursor(std::string_view text);

/// Returns a cursor before the first event at or after `time`. With no time, it is after all existing events.
[[nodiscard]] EventCursor cursor_at(db::Connection& connection, std::optional<Timestamp> time);

/// Returns the next page and moves the cursor past it. The page is empty only if there is nothing new.
[[nodiscard]] std::vector<api::StreamEvent> next_events(db::Connection& connection, EventCursor& cursor);

[[nodiscard]] std::optional<EventCursor> load_cursor(db::Connection& connection, const std::string& reader);
void save_cursor(db::Connection& connection, const std::string& reader, const EventCursor& cursor);

}  // namespace htcgrid::store
