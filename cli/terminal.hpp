// Standard output holds the answer alone. Notes go to standard error.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid::cli {

/// Throws if it cannot be written.
void print(std::string_view text);
void print_line(std::string_view line);
void note(std::string_view line);

using TableRow = std::vector<std::string>;

/// Columns as wide as their widest cell. Cells are made printable.
[[nodiscard]] std::string format_table(const std::vector<TableRow>& rows);

/// The first so many characters of valid UTF-8.
[[nodiscard]] std::string_view first_characters(std::string_view utf8, std::size_t count);

/// What is absent counts as now.
[[nodiscard]] Duration time_between(std::optional<Timestamp> start, std::optional<Timestamp> end);

/// In local time.
[[nodiscard]] std::string format_time(Timestamp time);
/// "+2h" from now, the next "18:00", or "2030-01-31T18:00", in local time unless a Z follows. It must be to
/// come.
[[nodiscard]] Timestamp parse_moment(std::string_view text, Timestamp now);

}  // namespace htcgrid::cli
