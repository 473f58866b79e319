// The forms in which Slurm's commands print and read times, sizes, hosts and tables. No I/O.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"

namespace htcgrid::slurm {

/// Returns text such as 0:07, 1:02:03 or 2-00:00:00.
[[nodiscard]] std::string short_time(Duration time);
/// Returns text such as 00:00:07.
[[nodiscard]] std::string full_time(Duration time);
/// Formats a local time as SLURM_TIME_FORMAT says, or else like 2030-01-31T18:00:00.
[[nodiscard]] std::string date_text(std::optional<Timestamp> time, std::string_view otherwise);
/// Parses text such as 2030-01-31T18:00, 18:00, today or now-2days.
[[nodiscard]] Timestamp parse_date(const std::string& text, Timestamp now);
/// Returns text such as 500M or 4G.
[[nodiscard]] std::string memory_text(std::int64_t bytes);
/// Returns text such as cpu=4,mem=1G,node=1, for all of a job's nodes.
[[nodiscard]] std::string resources_text(const Resources& resources);

/// Turns n[1-3],x into its four names.
[[nodiscard]] std::vector<std::string> expand_hosts(std::string_view list);
/// This is the inverse of `expand_hosts`.
[[nodiscard]] std::string compress_hosts(std::span<const std::string> hosts);

/// A column that a format asks for.
struct Column {
    std::string field;      ///< It is like %i or jobid. If it is empty, the column is only its suffix.
    std::size_t width = 0;  ///< It is 0 for the width of each value.
    bool is_right_aligned = false;
    std::string suffix{};
};

/// Parses a format such as "%.18i %j".
[[nodiscard]] std::vector<Column> letter_columns(std::string_view format);
/// Parses a format such as "jobid:.10,name".
[[nodiscard]] std::vector<Column> named_columns(std::string_view format);
[[nodiscard]] std::string fit_to_column(std::string_view text, const Column& column);

template <class Record>
struct Field {
    std::string_view names;  ///< Its letter after a %, and its long names in lower case.
    std::string_view header;
    std::function<std::string(const Record&)> value;
    int width = 0;  ///< sacct's default width, which is negative for alignment to the left.
};

/// Throws if there is no field of that name.
template <class Record>
const Field<Record>& find_field(const std::vector<Field<Record>>& fields, const std::string& name) {
    const std::string wanted = name.starts_with('%') ? name : lower_case(name);
    const auto found =
        std::ranges::find_if(fields, [&](const Field<Record>& one) { return is_listed(wanted, one.names); });
    if (found == fields.end()) refuse("the field {} is not supported", quote(name));
    return *found;
}

/// Returns the lines of squeue or sinfo, the first of which is the header.
template <class Record>
std::vector<std::string> format_lines(std::span<const Column> columns,
                                      const std::vector<Field<Record>>& fields,
                                      const std::vector<Record>& records) {
    std::vector<std::string> lines(records.size() + 1);
    for (const Column& column : columns) {
        const Field<Record>* const field = column.field.empty() ? nullptr : &find_field(fields, column.field);
        for (std::size_t line = 0; line < lines.size(); ++line) {
            if (field != nullptr)
                lines[line] += fit_to_column(
                    line == 0 ? std::string{field->header} : field->value(records[line - 1]), column);
            lines[line] += column.suffix;
        }
    }
    return lines;
}

}  // namespace htcgrid::slurm
