// The command results.
#include "libhtcgrid/model/results.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/commands/job_commands.hpp"
#include "cli/display/output_printer.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "libhtcgrid/base/csv.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/long_output.hpp"
#include "libhtcgrid/model/interpreters.hpp"

namespace htcgrid::cli {
namespace {

std::string format_json_row(const ResultRow& row) {
    auto object = nlohmann::ordered_json::object();
    for (const auto& [column, cell] : row) {
        nlohmann::ordered_json& member = object[column];
        if (const auto* const whole = std::get_if<std::int64_t>(&cell)) member = *whole;
        if (const auto* const seconds = std::get_if<double>(&cell)) member = *seconds;
        if (const auto* const text = std::get_if<std::string>(&cell)) member = *text;
    }
    return object.dump() + '\n';
}

TableRow format_row_for_people(const ResultRow& row, const TableRow& columns) {
    TableRow texts = result_texts(row, columns);
    for (std::size_t at = 0; at < columns.size(); ++at) {
        const ResultCell cell = result_cell(row, columns[at]);
        if (std::holds_alternative<std::monostate>(cell)) {
            texts[at] = "-";
        } else if (const auto* const seconds = std::get_if<double>(&cell)) {
            texts[at] =
                format_duration(std::chrono::round<Duration>(std::chrono::duration<double>{*seconds}));
        } else if (columns[at] == "peak_memory") {
            texts[at] = format_size(std::get<std::int64_t>(cell));
        }
    }
    return texts;
}

/// Prints rows a page at a time. The first page decides the columns of a table.
class ResultPrinter {
public:
    explicit ResultPrinter(ResultFormat format) : format_{format} {}

    void print_page(const std::vector<ResultRow>& rows) {
        std::string text;
        if (format_ == ResultFormat::jsonl) {
            for (const ResultRow& row : rows) text += format_json_row(row);
            return print(text);
        }
        const bool is_first = columns_.empty();
        for (const ResultRow& row : rows) is_first ? add_result_columns(columns_, row) : check_columns(row);
        const bool is_for_people = format_ == ResultFormat::text;
        TableRow shown = columns_;
        // A terminal is too narrow for these.
        if (is_for_people)
            std::erase_if(
                shown, [](const std::string& column) { return is_listed(column, "signal started ended"); });
        std::vector<TableRow> table;
        if (is_first && !rows.empty()) table.push_back(shown);
        for (const ResultRow& row : rows)
            table.push_back(is_for_people ? format_row_for_people(row, shown) : result_texts(row, shown));
        if (is_for_people) return print(format_table(table));
        for (const TableRow& cells : table) text += format_csv_row(cells);
        print(text);
    }

private:
    void check_columns(const ResultRow& row) const {
        for (const auto& cell : row) {
            if (std::ranges::count(columns_, cell.first) == 0)
                refuse("task {} has the further column {}", std::get<std::int64_t>(result_cell(row, "index")),
                       quote(cell.first), Remedy{"use --format jsonl, or name a range of tasks"});
        }
    }

    ResultFormat format_;
    TableRow columns_;
};

/// Gives each row what its task has printed. Returns false if some of it is missing.
bool add_output(api::Gateway& gateway, JobId job, const std::vector<TaskStatus>& tasks,
                std::vector<ResultRow>& rows) {
    bool is_whole = true;
    std::vector<std::string> printed(rows.size());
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
            printed[task - tasks.begin()] = std::move(output.out);
        }
        next = page.next;
    }
    for (std::size_t at = 0; at < rows.size(); ++at) add_output_cell(rows[at], std::move(printed[at]));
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
            for (const TaskStatus& task : tasks) rows.push_back(result_row(job, task, has_several_jobs));
            if (command.with_output && !tasks.empty() && !add_output(gateway, job.id, tasks, rows))
                status = report_incomplete_output({job.id});
            printer.print_page(rows);
        });
    }
    return status;
}

}  // namespace htcgrid::cli
