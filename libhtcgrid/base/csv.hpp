#pragma once

#include <string>
#include <vector>

namespace htcgrid {

/// Returns a line of CSV in UTF-8. A cell that a spreadsheet would take for a formula gets a ' in front.
[[nodiscard]] std::string format_csv_row(const std::vector<std::string>& row);

}  // namespace htcgrid
