#include "libhtcgrid/store/results.hpp"

#include <algorithm>

#include "libhtcgrid/base/csv.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/status.hpp"

namespace htcgrid::store {
namespace {

std::string output_or_note(JobId job, const OutputPage& outputs, TaskIndex index, LongOutput long_output) {
    const auto output = std::ranges::lower_bound(outputs.tasks, index, {}, &TaskOutput::index);
    if (output == outputs.tasks.end() || output->index != index) return "";
    const auto rest = std::ranges::find(output->overflow, Stream::out, &Overflow::stream);
    if (rest == output->overflow.end()) return output->out;
    if (rest->size == 0) return "(purged)";
    const std::string size = format_size(rest->size + std::ssize(output->out));
    if (long_output == LongOutput::whole) {
        fail(ErrorKind::too_large, "{} has printed {}, and a cell here holds at most {}",
             describe({job, index}), size, format_size(PageContent{}.beginning_bytes),
             Remedy{"use 'htcgrid results {} --output --format csv'", number(job)});
    }
    return fmt::format("({}: see 'htcgrid cat {}')", size, to_string(Target{job, index}));
}

}  // namespace

ResultPage result_page(db::Connection& connection, const std::string& owner, JobId job,
                       const TaskQuery& query, LongOutput long_output) {
    ResultPage page;
    std::vector<ResultRow> rows;
    connection.read_consistently([&] {
        rows.clear();
        const JobStatus status = job_status(connection, owner, job);
        const TaskPage tasks = read_tasks(connection, job, query);
        page.next = tasks.next;
        if (tasks.tasks.empty()) return;
        const OutputPage outputs =
            output_page(connection, owner, job, {tasks.tasks.front().index, tasks.tasks.back().index, true},
                        {.long_streams = long_output == LongOutput::whole ? api::LongStreams::beginning
                                                                          : api::LongStreams::none});
        if (outputs.next) page.next = outputs.next;
        for (const TaskStatus& task : tasks.tasks) {
            if (outputs.next && task.index >= outputs.next) break;
            add_output_cell(rows.emplace_back(result_row(status, task, false)),
                            output_or_note(job, outputs, task.index, long_output));
        }
    });
    for (const ResultRow& row : rows) add_result_columns(page.columns, row);
    page.csv_header = format_csv_row(page.columns);
    for (const ResultRow& row : rows)
        page.csv_rows += format_csv_row(page.rows.emplace_back(result_texts(row, page.columns)));
    return page;
}

}  // namespace htcgrid::store
