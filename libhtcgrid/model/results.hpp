// The table of a job's results, with a row for each task. The command `results` and the status page show it.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

/// A cell is empty, a whole number, a number of seconds, or text in UTF-8.
using ResultCell = std::variant<std::monostate, std::int64_t, double, std::string>;
/// Each cell comes with the name of its column.
using ResultRow = std::vector<std::pair<std::string, ResultCell>>;

[[nodiscard]] ResultRow result_row(const JobStatus& job, const TaskStatus& task, bool names_job);

/// Adds the column `output`, with what the task has printed except for the last line end.
void add_output_cell(ResultRow& row, std::string printed);

/// Adds the columns that the row has and `columns` lacks. Tasks of one job may have different parameters.
void add_result_columns(std::vector<std::string>& columns, const ResultRow& row);

/// The cell is empty if the row has no such column.
[[nodiscard]] ResultCell result_cell(const ResultRow& row, std::string_view column);

/// Returns the row's cells as they stand in a CSV file, before quoting.
[[nodiscard]] std::vector<std::string> result_texts(const ResultRow& row,
                                                    const std::vector<std::string>& columns);

/// Some rows of the table, for the status page.
struct ResultPage {
    std::vector<std::string> columns;
    std::vector<std::vector<std::string>> rows;
    std::string csv_header;
    std::string csv_rows;
    std::optional<TaskIndex> next;
};

}  // namespace htcgrid
