// Reads a table as spreadsheets save it: CSV with any usual separator, or TSV.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid::cli {

struct ParsedTable {
    ParameterTable table;
    int header_line = 1;
    bool has_title = false;  ///< Whether there was text above the header, which has been left out.
};

/// The header is the row that has the names for which `is_used` holds, so a title above it does no harm. The
/// text is UTF-8, and `source` names it in errors.
[[nodiscard]] ParsedTable parse_table(std::string_view text, const std::string& source,
                                      const std::function<bool(const std::string& name)>& is_used);

}  // namespace htcgrid::cli
