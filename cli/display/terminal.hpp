// Standard output holds the answer alone. Notes go to standard error.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid::cli {

/// Writes to standard output, and throws if that fails.
void print(std::string_view text);
void print_line(std::string_view line);
/// Writes a line to standard error, and ignores a failure.
void note(std::string_view line);

using TableRow = std::vector<std::string>;

/// Makes each column as wide as its widest cell. Cells are made printable.
[[nodiscard]] std::string format_table(const std::vector<TableRow>& rows);
/// Returns "-" for an empty cell.
[[nodiscard]] std::string or_dash(const std::string& text);

/// Returns the first `count` characters of valid UTF-8.
[[nodiscard]] std::string_view first_characters(std::string_view utf8, std::size_t count);

/// A missing start or end counts as now.
[[nodiscard]] Duration time_between(std::optional<Timestamp> start, std::optional<Timestamp> end);

/// Formats the time in the local time zone.
[[nodiscard]] std::string format_time(Timestamp time);
/// Parses "2d" (so long ago), "2030-01-31" or "2030-01-31T18:00", in local time.
[[nodiscard]] Timestamp parse_past_time(std::string_view text, Timestamp now);
/// Parses "+2h" (from now), "18:00" (the next such time) or "2030-01-31T18:00". The time is local unless a Z
/// follows, and must be in the future.
[[nodiscard]] Timestamp parse_future_time(std::string_view text, Timestamp now);

}  // namespace htcgrid::cli
