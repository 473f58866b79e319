#include "libhtcgrid/base/csv.hpp"

#include <charconv>
#include <utility>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

bool is_signed_number(std::string_view cell) {
    if (!cell.starts_with('-') && !cell.starts_with('+')) return false;
    cell.remove_prefix(1);
    const char* const end = std::to_address(cell.end());
    double ignored = 0;
    return cell.find_first_of("0123456789.") == 0 &&
           std::from_chars(std::to_address(cell.begin()), end, ignored).ptr == end;
}

std::string format_csv_cell(std::string_view cell) {
    std::string text;
    for (const char* line_end = ""; const std::string_view line : split(cell, '\n')) {
        text += std::exchange(line_end, "\n");
        for (const char* tab = ""; const std::string_view piece : split(line, '\t'))
            text.append(std::exchange(tab, "\t")).append(printable(piece));
    }
    const bool is_formula = trim(text).find_first_of("=+-@") == 0 && !is_signed_number(text);
    if (is_formula || text.starts_with('\t')) text.insert(0, "'");
    // A spreadsheet may also cut a line at a semicolon or a tab.
    if (text.find_first_of(",;\t\n\"") == std::string::npos) return text;
    return '"' + replace_all(text, "\"", "\"\"") + '"';
}

}  // namespace

std::string format_csv_row(const std::vector<std::string>& row) {
    std::string line;
    for (const char* comma = ""; const std::string& cell : row)
        line.append(std::exchange(comma, ",")).append(format_csv_cell(cell));
    return line + '\n';
}

}  // namespace htcgrid
