// The command results.
#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/commands/job_commands.hpp"
#include "cli/display/csv.hpp"
#include "cli/display/output_printer.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/long_output.hpp"
#include "libhtcgrid/model/interpreters.hpp"

namespace htcgrid::cli {
namespace {

/// One task's cells by their columns' names. A cell without a value is null.
using ResultRow = nlohmann::ordered_json;

/// A parameter that is named like one of the other columns gets a prefix.
std::string column_for(const std::string& parameter) {
    constexpr std::string_view own_columns =
        "job index name line state reason exit_code signal attempts started ended run_time cpu_time "
        "peak_memory host output";
    return is_listed(parameter, own_columns) ? "param_" + parameter : printable(parameter);
}

std::string as_text(const std::string& bytes) {
    return is_utf8(bytes) ? bytes : printable(bytes);
}

template <class Value, class Convert = std::identity>
ResultRow cell_or_null(const std::optional<Value>& value, Convert convert = {}) {
    return value ? ResultRow(convert(*value)) : ResultRow{};
}

ResultRow row_of(const JobStatus& job, const TaskStatus& task, bool names_job) {
    ResultRow row = ResultRow::object();
    if (names_job) row["job"] = number(job.id);
    row["index"] = task.index;
    if (job.workflow || (task.line && task.parameters.empty()))
        row[job.workflow ? "name" : "line"] =
            task.parameters.empty() ? cell_or_null(task.line, as_text) : ResultRow{};
    for (const auto& [name, value] : task.parameters) row[column_for(name)] = as_text(value);
    const Attempt last = task.history.empty() ? Attempt{} : task.history.back();
    std::optional<Duration> run_time;
    if (last.started && last.ended) run_time = *last.ended - *last.started;
    row["state"] = name_of(task.state);
    row["reason"] = cell_or_null(task.reason, name_of<Reason>);
    row["exit_code"] = cell_or_null(task.exit_code);
    row["signal"] = cell_or_null(task.signal);
    row["attempts"] = task.attempts;
    row["started"] = cell_or_null(last.started, format_utc);
    row["ended"] = cell_or_null(last.ended, format_utc);
    row["run_time"] = cell_or_null(run_time, in_seconds);
    row["cpu_time"] = cell_or_null(last.cpu_time, in_seconds);
    row["peak_memory"] = cell_or_null(last.peak_memory);
    row["host"] = last.host.empty() ? ResultRow{} : ResultRow(as_text(last.host));
    return row;
}

std::string format_result_cell(const std::string& column, const ResultRow& cell, ResultFormat format) {
    const bool is_for_people = format == ResultFormat::text;
    if (cell.is_null()) return is_for_people ? "-" : "";
    if (cell.is_string()) return cell.get<std::string>();
    if (is_for_people && column == "peak_memory") return format_size(cell.get<std::int64_t>());
    if (is_for_people && cell.is_number_float())
        return format_duration(
            std::chrono::round<Duration>(std::chrono::duration<double>{cell.get<double>()}));
    return cell.dump();
}

/// Prints rows a page at a time. The first page decides the columns of a table.
class ResultPrinter {
public:
    explicit ResultPrinter(ResultFormat format) : format_{format} {}

    void print_page(const std::vector<ResultRow>& rows) {
        std::string text;
        if (format_ == ResultFormat::jsonl) {
            for (const ResultRow& row : rows) text += row.dump() + '\n';
            return print(text);
        }
        std::vector<TableRow> table;
        const bool is_first = columns_.empty();
        for (const ResultRow& row : rows) note_columns(row, is_first);
        if (is_first && !rows.empty()) table.push_back(columns_);
        for (const ResultRow& row : rows) {
            TableRow& cells = table.emplace_back();
            for (const std::string& column : columns_)
                cells.push_back(
                    format_result_cell(column, row.contains(column) ? row[column] : ResultRow{}, format_));
        }
        if (format_ == ResultFormat::text) return print(format_table(table));
        for (const TableRow& cells : table) text += format_csv_row(cells);
        print(text);
    }

private:
    void note_columns(const ResultRow& row, bool may_add) {
        const bool is_first_row = columns_.empty();
        for (const auto& cell : row.items()) {
            // A terminal is too narrow for these.
            if (format_ == ResultFormat::text && is_listed(cell.key(), "signal started ended")) continue;
            if (std::ranges::count(columns_, cell.key()) > 0) continue;
            if (!may_add)
                refuse("task {} has the further column {}: use --format jsonl, or name a range of tasks",
                       row["index"].dump(), quote(cell.key()));
            // The parameters of a later task join the others, before the columns that all tasks have.
            columns_.insert(is_first_row ? columns_.end() : std::ranges::find(columns_, "state"), cell.key());
        }
    }

    ResultFormat format_;
    TableRow columns_;
};

/// Gives each row what its task has printed, without the last line end. Returns false if some of it is
/// missing.
bool add_output(api::Gateway& gateway, JobId job, const std::vector<TaskStatus>& tasks,
                std::vector<ResultRow>& rows) {
    bool is_whole = true;
    for (ResultRow& row : rows) row["output"] = "";
    for (std::optional<TaskIndex> next = tasks.front().index; next;) {
        OutputPage page = gateway.output(job, {*next, tasks.back().index, true}, api::LongStreams::none);
        for (TaskOutput& output : page.tasks) {
            const auto task = std::ranges::lower_bound(tasks, output.index, {}, &TaskStatus::index);
            if (task == tasks.end() || task->index != output.index) continue;
            std::erase_if(output.overflow, [](const Overflow& rest) { return rest.stream == Stream::err; });
            for (const std::string& loss : api::append_overflows(gateway, job, output)) {
                note("htcgrid: " + loss);
                is_whole = false;
            }
            if (output.out.ends_with('\n')) output.out.pop_back();
            rows[task - tasks.begin()]["output"] = as_text(output.out);
        }
        next = page.next;
    }
    return is_whole;
}

}  // namespace

int results(const ResultsCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    const std::vector<Selection> selections = resolve_selections(gateway, command.target);
    const bool has_several_jobs = selections.front().job != selections.back().job;
    ResultPrinter printer{command.json ? ResultFormat::jsonl : command.format};
    int status = exit_success;
    for (const Selection& selection : selections) {
        const JobStatus job = gateway.status(selection.job);
        if (const auto index = selection.target().index)
            static_cast<void>(task_status(gateway, job.id, *index));
        for_each_page(gateway, selection, command.state, [&](const std::vector<TaskStatus>& tasks) {
            std::vector<ResultRow> rows;
            rows.reserve(tasks.size());
            for (const TaskStatus& task : tasks) rows.push_back(row_of(job, task, has_several_jobs));
            if (command.with_output && !tasks.empty() && !add_output(gateway, job.id, tasks, rows))
                status = report_incomplete_output({job.id});
            printer.print_page(rows);
        });
    }
    return status;
}

}  // namespace htcgrid::cli
