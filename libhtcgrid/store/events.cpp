#include "libhtcgrid/store/events.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/attempt_key.hpp"
#include "schemas/events.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr int page_size = 2000;
constexpr const char* nothing_read = "1:1:";

void open_window(db::Connection& connection, EventCursor& cursor, Timestamp since = {}) {
    const db::Rows rows = connection.run(sql::open_event_window, cursor.read, since);
    std::optional<std::int64_t> first;
    std::optional<std::int64_t> last;
    bool is_from_the_future = false;
    rows.front().read(cursor.window, first, last, is_from_the_future);
    // After a restore into another cluster the cursor's transactions mean nothing.
    if (!first || !last || is_from_the_future) {
        cursor = {cursor.window, cursor.window};
        return;
    }
    cursor.after = *first - 1;
    cursor.last = *last;
}

/// Tasks that failed alike share an event, but need not share an exit code.
std::vector<api::StreamEvent> with_exit_codes(db::Connection& connection,
                                              const std::vector<api::StreamEvent>& page) {
    std::vector<api::StreamEvent> events;
    std::vector<AttemptKey> attempts;
    std::vector<std::size_t> places;
    for (const api::StreamEvent& line : page) {
        const IndexRange tasks = line.event.tasks.value_or(IndexRange{});
        if (!line.event.tasks || line.event.reason != Reason::exit) {
            events.push_back(line);
            if (line.event.state == TaskState::done) events.back().exit_code = 0;
            continue;
        }
        for (std::int64_t i = 0; i < size_of(tasks); ++i) {
            attempts.push_back({line.job, index_at(tasks, i), line.event.attempt.value_or(0)});
            places.push_back(events.size());
            events.emplace_back(line).event.tasks = only(attempts.back().index);
        }
    }
    if (attempts.empty()) return events;
    for (db::Row row : connection.run(sql::read_exit_codes, db::column(attempts, &AttemptKey::job),
                                      db::column(attempts, &AttemptKey::index),
                                      db::column(attempts, &AttemptKey::number))) {
        api::StreamEvent& line = events.at(places.at(row.next<std::size_t>() - 1));
        row.read(line.exit_code);
    }
    return events;
}

std::vector<api::StreamEvent> read_page(db::Connection& connection, EventCursor& cursor) {
    std::vector<api::StreamEvent> page;
    std::int64_t last_read = 0;
    const db::Rows rows = connection.run(sql::read_event_window, cursor.read, cursor.window, cursor.after,
                                         cursor.last, page_size);
    for (db::Row row : rows) {
        api::StreamEvent& line = page.emplace_back();
        line.event = read_event(row);
        std::optional<TaskIndex> last_own_index;
        std::optional<TaskIndex> failed_index;
        row.read(line.job, line.owner, last_own_index, failed_index, line.exit_code);
        if (line.event.state == TaskState::failed && last_own_index && failed_index)
            line.stage = stage_at(*failed_index, *last_own_index);
        last_read = line.event.seq;
        if (const bool is_purged = row.next<bool>(); is_purged) page.pop_back();
    }
    cursor.after = rows.size() == page_size ? last_read : cursor.last;
    if (!cursor.is_within_window()) cursor = {cursor.window, cursor.window};
    return with_exit_codes(connection, page);
}

}  // namespace

std::string to_string(const EventCursor& cursor) {
    return fmt::format("{} {} {} {}", cursor.read, cursor.window, cursor.after, cursor.last);
}

std::optional<EventCursor> parse_cursor(std::string_view text) {
    const std::vector<std::string_view> words = split(trim(text), ' ');
    if (words.size() != 4 || trim(text).find_first_not_of("0123456789:, ") != std::string_view::npos)
        return std::nullopt;
    const auto after = to_integer<std::int64_t>(words[2]);
    const auto last = to_integer<std::int64_t>(words[3]);
    if (!after || !last) return std::nullopt;
    return EventCursor{std::string{words[0]}, std::string{words[1]}, *after, *last};
}

EventCursor cursor_at(db::Connection& connection, std::optional<Timestamp> time) {
    if (!time) {
        const auto now = connection.run(sql::take_snapshot).front().next<std::string>();
        return {now, now};
    }
    EventCursor cursor{.read = nothing_read};
    open_window(connection, cursor, *time);
    return cursor;
}

std::vector<api::StreamEvent> next_events(db::Connection& connection, EventCursor& cursor) {
    for (;;) {
        if (!cursor.is_within_window()) open_window(connection, cursor);
        if (!cursor.is_within_window()) return {};
        if (auto events = read_page(connection, cursor); !events.empty())
            return events;  // A page is empty if its jobs have been purged meanwhile.
    }
}

std::optional<EventCursor> load_cursor(db::Connection& connection, const std::string& reader) {
    const db::Rows rows = connection.run(sql::read_event_cursor, reader);
    return rows.empty() ? std::nullopt : parse_cursor(rows.front().next<std::string>());
}

void save_cursor(db::Connection& connection, const std::string& reader, const EventCursor& cursor) {
    connection.run(sql::write_event_cursor, reader, to_string(cursor));
}

}  // namespace htcgrid::store
