#pragma once

#include <string>

#include "cli/display/terminal.hpp"

namespace htcgrid::cli {

/// Returns a line of CSV in UTF-8. A cell that a spreadsheet would take for a formula gets a ' in front.
[[nodiscard]] std::string format_csv_row(const TableRow& row);

}  // namespace htcgrid::cli
