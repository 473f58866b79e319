// A sweep is the tasks of a job with parameters: one for each combination of a row from each table.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

void for_each_value(const ParameterTable& table,
                    const std::function<void(std::size_t column, std::string_view value)>& visit);
/// A row's values have a NUL between them.
void for_each_row(const ParameterTable& table, const std::function<void(const std::string& row)>& visit);

/// Adds a value to the table in the form that takes the least memory.
void append_value(ParameterTable& table, std::string_view value);

/// How the tasks of a sweep go through the rows of one table. The task at position p, counted from 0, has the
/// row p / stride % rows.
struct TableSteps {
    std::int64_t rows = 0;
    std::int64_t stride = 1;
};

/// Throws if a table is malformed, or if there are too many combinations.
[[nodiscard]] std::vector<TableSteps> steps_of(std::span<const ParameterTable> tables);

/// Throws unless the names and values are well formed and within the limits.
void check_parameters(std::span<const ParameterTable> tables);

/// Finds the values of any task of a sweep. The tables must outlive it.
class Sweep {
public:
    explicit Sweep(std::span<const ParameterTable> tables);
    /// The values have a NUL between them.
    [[nodiscard]] std::string values_at(std::int64_t position) const;

private:
    std::span<const ParameterTable> tables_;
    std::vector<TableSteps> steps_;
    std::vector<std::vector<const char*>> values_;  // Each value in a table ends with a NUL.
};

/// Both arguments have a NUL between their entries.
[[nodiscard]] std::vector<ParameterValue> pair_up(std::string_view names, std::string_view values);
/// Returns text such as "size=3 seed=1".
[[nodiscard]] std::string describe_values(std::span<const ParameterValue> values);

}  // namespace htcgrid
