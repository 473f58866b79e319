#include "libhtcgrid/model/results.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/node_version.hpp"
#include "libhtcgrid/model/states.hpp"

namespace htcgrid {
namespace {

/// A parameter that is named like one of the other columns gets a prefix.
std::string column_for(const std::string& parameter) {
    constexpr std::string_view own_columns =
        "job index name line state reason exit_code signal attempts started ended run_time cpu_time "
        "peak_memory host output";
    return is_listed(parameter, own_columns) ? "param_" + parameter : printable(parameter);
}

std::string as_utf8(const std::string& bytes) {
    return is_utf8(bytes) ? bytes : printable(bytes);
}

std::int64_t as_whole_number(std::int64_t value) {
    return value;
}

template <class Value, class Convert>
ResultCell cell_of(const std::optional<Value>& value, Convert convert) {
    return value ? ResultCell{convert(*value)} : ResultCell{};
}

std::string text_of_cell(const ResultCell& cell) {
    if (const auto* const whole = std::get_if<std::int64_t>(&cell)) return std::to_string(*whole);
    if (const auto* const seconds = std::get_if<double>(&cell)) return fmt::format("{}", *seconds);
    const auto* const text = std::get_if<std::string>(&cell);
    return text == nullptr ? "" : *text;
}

}  // namespace

ResultRow result_row(const JobStatus& job, const TaskStatus& task, bool names_job) {
    ResultRow row;
    if (names_job) row.emplace_back("job", number(job.id));
    row.emplace_back("index", as_whole_number(task.index));
    if (job.workflow || (task.line && task.parameters.empty()))
        row.emplace_back(job.workflow ? "name" : "line",
                         task.parameters.empty() ? cell_of(task.line, as_utf8) : ResultCell{});
    for (const auto& [name, value] : task.parameters) row.emplace_back(column_for(name), as_utf8(value));
    const TaskStatus joined = with_joined_attempts(task);
    const Attempt last = joined.history.empty() ? Attempt{} : joined.history.back();
    std::optional<Duration> run_time;
    if (last.started && last.ended) run_time = *last.ended - *last.started;
    row.emplace_back("state", std::string{to_string(task.state)});
    row.emplace_back("reason",
                     cell_of(task.reason, [](Reason reason) { return std::string{to_string(reason)}; }));
    row.emplace_back("exit_code", cell_of(joined.exit_code, as_whole_number));
    row.emplace_back("signal", cell_of(task.signal, as_whole_number));
    row.emplace_back("attempts", as_whole_number(task.attempts));
    row.emplace_back("started", cell_of(last.started, format_utc));
    row.emplace_back("ended", cell_of(last.ended, format_utc));
    row.emplace_back("run_time", cell_of(run_time, in_seconds));
    row.emplace_back("cpu_time", cell_of(last.cpu_time, in_seconds));
    row.emplace_back("peak_memory", cell_of(last.peak_memory, as_whole_number));
    row.emplace_back("host", last.host.empty() ? ResultCell{} : ResultCell{as_utf8(last.host)});
    return row;
}

void add_output_cell(ResultRow& row, std::string printed) {
    if (printed.ends_with('\n')) printed.pop_back();
    row.emplace_back("output", as_utf8(printed));
}

void add_result_columns(std::vector<std::string>& columns, const ResultRow& row) {
    const bool is_first_row = columns.empty();
    for (const auto& cell : row) {
        if (std::ranges::count(columns, cell.first) > 0) continue;
        // The parameters of a later task join the others, before the columns that all tasks have.
        columns.insert(is_first_row ? columns.end() : std::ranges::find(columns, "state"), cell.first);
    }
}

ResultCell result_cell(const ResultRow& row, std::string_view column) {
    const auto found = std::ranges::find(row, column, &ResultRow::value_type::first);
    return found == row.end() ? ResultCell{} : found->second;
}

std::vector<std::string> result_texts(const ResultRow& row, const std::vector<std::string>& columns) {
    std::vector<std::string> texts;
    texts.reserve(columns.size());
    for (const std::string& column : columns) texts.push_back(text_of_cell(result_cell(row, column)));
    return texts;
}

}  // namespace htcgrid
