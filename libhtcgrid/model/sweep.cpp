#include "libhtcgrid/model/sweep.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

std::int64_t count_rows(const ParameterTable& table) {
    if (table.names.empty()) refuse("a table of parameters has no names");
    std::int64_t values = std::ssize(table.values);
    for (const std::string& several : table.values) values += std::ranges::count(several, '\0');
    if (values == 0) refuse("the parameter {} has no values", quote(table.names.front()));
    if (values % std::ssize(table.names) != 0)
        refuse("the table of {} has {}, which do not fill rows of {}", quote(table.names.front()),
               count_of(values, "value"), table.names.size());
    return values / std::ssize(table.names);
}

void check_parameter_name(const std::string& name) {
    const bool is_form = name == "#" || name.find_first_not_of("./") == std::string::npos;
    if (is_form || std::ssize(name) > limits::label_bytes ||
        name.find_first_of(std::string_view{"{}\0", 3}) != std::string::npos)
        refuse("{} cannot be the name of a parameter", quote(name),
               Remedy{"use a short word without braces"});
}

}  // namespace

void for_each_value(const ParameterTable& table,
                    const std::function<void(std::size_t, std::string_view)>& visit) {
    if (table.names.empty()) return;
    std::size_t position = 0;
    for (const std::string& several : table.values) {
        for (const std::string_view value : split(several, '\0'))
            visit(position++ % table.names.size(), value);
    }
}

void for_each_row(const ParameterTable& table, const std::function<void(const std::string&)>& visit) {
    std::string row;
    for_each_value(table, [&](std::size_t column, std::string_view value) {
        if (column == 0) {
            row.clear();
        } else {
            row += '\0';
        }
        row += value;
        if (column + 1 == table.names.size()) visit(row);
    });
}

void append_value(ParameterTable& table, std::string_view value) {
    // Short lists stay readable in JSON.
    constexpr std::size_t single_values = 1000;
    constexpr std::size_t packed_bytes = 15 * kibibyte;
    if (table.values.size() <= single_values || table.values.back().size() + value.size() >= packed_bytes) {
        table.values.emplace_back(value);
        return;
    }
    table.values.back().append(1, '\0').append(value);
}

std::vector<TableSteps> steps_of(std::span<const ParameterTable> tables) {
    std::vector<TableSteps> steps;
    double combinations = 1;
    for (const ParameterTable& table : tables)
        combinations *= static_cast<double>(steps.emplace_back(TableSteps{count_rows(table)}).rows);
    if (combinations > limits::tasks_per_job) {
        constexpr double largest_shown = 1e18;
        fail(ErrorKind::too_large, "the parameters have {} combinations, and the limit is {} tasks a job",
             combinations < largest_shown ? with_commas(static_cast<std::int64_t>(combinations)) : "too many",
             with_commas(limits::tasks_per_job), Remedy{"submit them in parts"});
    }
    std::int64_t stride = 1;
    for (TableSteps& table : std::views::reverse(steps)) {
        table.stride = stride;
        stride *= table.rows;
    }
    return steps;
}

void check_parameters(std::span<const ParameterTable> tables) {
    std::set<std::string_view> names;
    for (const ParameterTable& table : tables) {
        for (const std::string& name : table.names) {
            check_parameter_name(name);
            if (!names.insert(name).second)
                refuse("two parameters are named {}", quote(name), Remedy{"rename one"});
        }
    }
    if (std::ssize(names) > limits::parameters)
        fail(ErrorKind::too_large, "the limit is {} parameters", with_commas(limits::parameters));
    for (const TableSteps& table : steps_of(tables)) {
        if (table.rows > limits::lines_per_job)
            fail(ErrorKind::too_large, "the limit is {} rows in a table", with_commas(limits::lines_per_job),
                 Remedy{"split it"});
    }
    std::int64_t most_bytes = 0;
    for (const ParameterTable& table : tables) {
        std::int64_t longest_row = 0;
        for_each_row(table,
                     [&](const std::string& row) { longest_row = std::max(longest_row, std::ssize(row)); });
        most_bytes += longest_row;
    }
    if (most_bytes > limits::argument_bytes)
        fail(ErrorKind::too_large, "the values of one task take {} bytes, and the limit is {}",
             with_commas(most_bytes), with_commas(limits::argument_bytes), Remedy{"pass so much in a file"});
}

Sweep::Sweep(std::span<const ParameterTable> tables) : tables_{tables}, steps_{steps_of(tables)} {
    for (const ParameterTable& table : tables) {
        std::vector<const char*>& values = values_.emplace_back();
        values.reserve(steps_[values_.size() - 1].rows * table.names.size());
        for_each_value(table, [&](std::size_t, std::string_view value) {
            values.push_back(std::to_address(value.begin()));
        });
    }
}

std::string Sweep::values_at(std::int64_t position) const {
    std::string values;
    for (std::size_t table = 0; table < tables_.size(); ++table) {
        const std::size_t columns = tables_[table].names.size();
        const std::size_t row = position / steps_[table].stride % steps_[table].rows;
        for (const char* const value : std::span{values_[table]}.subspan(row * columns, columns))
            values.append(value).push_back('\0');
    }
    if (!values.empty()) values.pop_back();
    return values;
}

std::vector<ParameterValue> pair_up(std::string_view names, std::string_view values) {
    const std::vector<std::string_view> texts = split(values, '\0');
    std::vector<ParameterValue> pairs;
    for (const std::string_view name : split(names, '\0'))
        pairs.push_back({std::string{name}, std::string{texts.at(pairs.size())}});
    return pairs;
}

std::string describe_values(std::span<const ParameterValue> values) {
    std::string text;
    for (const auto& [name, value] : values)
        text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
    return text;
}

}  // namespace htcgrid
