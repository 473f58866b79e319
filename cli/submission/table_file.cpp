#include "cli/submission/table_file.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/sweep.hpp"

namespace htcgrid::cli {
namespace {

/// Of equally good separators the first is taken. A table of one column is then not cut at a comma.
constexpr std::string_view separators = "\t,;|";
constexpr int rows_to_search = 100;

struct CsvRow {
    int line = 1;
    std::vector<std::string> cells{};

    [[nodiscard]] bool is_blank() const {
        return std::ranges::all_of(cells, [](const std::string& cell) { return trim(cell).empty(); });
    }
};

struct CsvDialect {
    char separator = ',';
    bool trims_spaces = false;
};

/// Takes one cell off the front of the text, up to the separator or the line's end that follows it. As in RFC
/// 4180, a cell in quotes may hold anything, with "" for a quote. Returns nothing if the quotes never close.
/// libcsv would do this, but the build without root needs every library from conda-forge, which lacks it.
std::optional<std::string> take_cell(std::string_view& text, const CsvDialect& dialect) {
    const std::string ends{dialect.separator, '\r', '\n'};
    const auto after_spaces = [&](std::size_t from) {
        return dialect.trims_spaces ? std::min(text.find_first_not_of(' ', from), text.size()) : from;
    };
    text.remove_prefix(after_spaces(0));
    std::string cell;
    if (!text.starts_with('"')) {
        cell = text.substr(0, text.find_first_of(ends));
        text.remove_prefix(cell.size());
        if (dialect.trims_spaces) cell.erase(cell.find_last_not_of(' ') + 1);
        return cell;
    }
    for (std::size_t from = 1;;) {
        const std::size_t mark = text.find('"', from);
        if (mark == std::string_view::npos) return std::nullopt;
        cell += text.substr(from, mark - from);
        if (const std::size_t next = after_spaces(mark + 1);
            next == text.size() || ends.find(text[next]) != std::string::npos) {
            text.remove_prefix(next);
            return cell;
        }
        cell += '"';
        from = mark + (text[mark + 1] == '"' ? 2 : 1);
    }
}

/// Visits the rows that are not blank, for as long as `visit` returns true. If the text ends within quotes,
/// this returns the line on which that row begins.
std::optional<int> read_rows(std::string_view text, const CsvDialect& dialect,
                             const std::function<bool(const CsvRow&)>& visit) {
    const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
    for (int line = 1; !text.empty();) {
        const std::string_view before = text;
        CsvRow row{line};
        for (bool has_more = true; has_more;) {
            std::optional<std::string> cell = take_cell(text, dialect);
            if (!cell) return line;
            row.cells.push_back(std::move(*cell));
            has_more = text.starts_with(dialect.separator);
            if (!text.empty()) text.remove_prefix(1);
        }
        line += static_cast<int>(std::ranges::count(before.substr(0, before.size() - text.size()), line_end));
        if (!row.is_blank() && !visit(row)) break;
    }
    return std::nullopt;
}

std::vector<std::string> names_in(const CsvRow& header) {
    std::vector<std::string> names;
    names.reserve(header.cells.size());
    for (const std::string& cell : header.cells) names.emplace_back(trim(cell));
    // Some programs write the header as a comment.
    if (names.front().size() > 1 && names.front().starts_with('#'))
        names.front() = std::string{trim(names.front().substr(1))};
    while (!names.empty() && names.back().empty()) names.pop_back();
    return names;
}

struct TableHeader {
    CsvDialect dialect;
    int line = 0;
    std::vector<std::string> names;
    std::ptrdiff_t used_names = 0;
};

/// Without a used name it returns the widest of the first rows, which a message can show.
TableHeader find_header(std::string_view text, std::string_view candidates,
                        const std::function<bool(const std::string&)>& is_used) {
    TableHeader best;
    for (const char separator : candidates) {
        int rows = 0;
        read_rows(text, {separator, true}, [&](const CsvRow& row) {
            TableHeader header{{separator}, row.line, names_in(row)};
            if (std::ssize(header.names) <= limits::parameters)
                header.used_names = std::ranges::count_if(header.names, is_used);
            const bool is_wider =
                header.names.size() > best.names.size() &&
                (best.used_names == 0 || header.line == best.line || best.names.size() == 1);
            if (header.used_names > best.used_names || (header.used_names == best.used_names && is_wider))
                best = std::move(header);
            return ++rows < rows_to_search;
        });
    }
    // If the header has a space after each separator, the spaces in the rows are no part of their values
    // either.
    read_rows(text, best.dialect, [&](const CsvRow& row) {
        if (row.line == best.line && row.cells.size() > 1)
            best.dialect.trims_spaces =
                std::all_of(row.cells.begin() + 1, row.cells.end(),
                            [](const std::string& cell) { return cell.starts_with(' '); });
        return row.line < best.line;
    });
    return best;
}

void check_is_text(std::string_view text, const std::string& source) {
    if (text.starts_with("PK\3\4") || text.starts_with("\xD0\xCF\x11\xE0"))
        refuse("{} is in a spreadsheet program's own format", source, Remedy{"save it as CSV"});
    if (text.find('\0') != std::string_view::npos)
        refuse("{} is not text", source, Remedy{"give a CSV or TSV file that is not compressed"});
    if (!is_utf8(text))
        refuse("{} is in an encoding other than UTF-8", source, Remedy{"save it as 'CSV UTF-8'"});
    if (trim(text).empty()) refuse("{} is empty, so there is nothing to run", source);
}

class TableBuilder {
public:
    TableBuilder(const TableHeader& header, const std::function<bool(const std::string&)>& is_used)
        : header_{header} {
        for (const std::string& name : header.names) {
            const bool is_repeated = std::ranges::count(table_.names, name) > 0;
            if (is_repeated && is_used(name))
                refuse("two columns are named {}", quote(name), Remedy{"rename one"});
            const bool is_usable = !is_repeated && name.find_first_not_of("#./") != std::string::npos &&
                                   name.find_first_of("{}") == std::string::npos;
            table_.names.push_back(is_usable ? name : fmt::format("column{}", table_.names.size() + 1));
            if (is_usable && is_used(name)) needed_cells_ = table_.names.size();
        }
    }

    void add(const CsvRow& row) {
        const std::size_t columns = table_.names.size();
        if (row.cells.size() < needed_cells_) {
            refuse("it has {}, and no value for {}", count_of(std::ssize(row.cells), "cell"),
                   quote(table_.names[needed_cells_ - 1]), Remedy{"complete the line, or remove it"});
        }
        for (std::size_t column = columns; column < row.cells.size(); ++column) {
            if (trim(row.cells[column]).empty()) continue;
            refuse("it has {} cells, and the header has {}", row.cells.size(), columns,
                   Remedy{"put a value with a {} in it into double quotes",
                          quote({&header_.dialect.separator, 1})});
        }
        if (row.cells.front().ends_with(header_.names.front()) && columns > 1 &&
            row.cells.size() >= columns &&
            std::equal(header_.names.begin() + 1, header_.names.end(), row.cells.begin() + 1))
            refuse("it repeats the header", Remedy{"remove it"});
        if (++rows_ > limits::lines_per_job)
            fail(ErrorKind::too_large, "the limit is {} rows in a table", with_commas(limits::lines_per_job),
                 Remedy{"split it"});
        for (std::size_t column = 0; column < columns; ++column)
            append_value(table_, column < row.cells.size() ? std::string_view{row.cells[column]} : "");
    }

    [[nodiscard]] ParameterTable take() { return std::move(table_); }

private:
    const TableHeader& header_;
    ParameterTable table_;
    std::size_t needed_cells_ = 0;
    std::int64_t rows_ = 0;
};

}  // namespace

ParsedTable parse_table(std::string_view text, const std::string& source,
                        const std::function<bool(const std::string&)>& is_used) {
    check_is_text(text, source);
    // Excel may name the separator on a first line of its own.
    const bool names_separator =
        text.starts_with("sep=") && text.size() > 5 && trim(text.substr(5, 1)).empty();
    const TableHeader header = find_header(text, names_separator ? text.substr(4, 1) : separators, is_used);
    if (header.used_names == 0) {
        refuse(
            "{}: the command names none of its columns, which seem to be {}. Its first row must name them, "
            "and the command takes one as in '{{{}}}'",
            source, quote(fmt::format("{}", fmt::join(header.names, ", "))),
            printable(header.names.empty() ? "NAME" : header.names.front()));
    }
    const auto place = [&](int line) { return fmt::format("{}, line {}", source, line); };
    ParsedTable parsed{.header_line = header.line};
    TableBuilder builder =
        with_subject([&] { return place(header.line); }, [&] { return TableBuilder{header, is_used}; });
    const auto open_quote = read_rows(text, header.dialect, [&](const CsvRow& row) {
        if (row.line < header.line && (!names_separator || row.line > 1)) parsed.has_title = true;
        if (row.line > header.line) with_subject([&] { return place(row.line); }, [&] { builder.add(row); });
        return true;
    });
    if (open_quote) refuse("{}: a double quote is never closed", place(*open_quote));
    parsed.table = builder.take();
    if (parsed.table.values.empty())
        refuse("{} has no rows below its header, so there is nothing to run", source);
    return parsed;
}

}  // namespace htcgrid::cli
