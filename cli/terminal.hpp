// Standard output holds the answer alone. Notes go to standard error.
#pragma once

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

/// In local time.
[[nodiscard]] std::string format_time(Timestamp time);

/// "2 running, 7 done", leaving out states with none.
[[nodiscard]] std::string format_counts(TaskCounts counts);

}  // namespace htcgrid::cli
