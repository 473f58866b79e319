#include "workflow/farm/shard_results.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/long_output.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "workflow/farm/missing_line_break.hpp"

namespace htcgrid::workflow {
namespace {

bool has_lost_stdout(const TaskOutput& output) {
    return std::ranges::any_of(output.overflow, [](const Overflow& overflow) {
        return overflow.stream == Stream::out && !overflow.is_stored();
    });
}

std::string cause_of_failure(api::Gateway& gateway, JobId job, const TaskStatus& task,
                             const TaskOutput& output) {
    if (task.state == TaskState::cancelled || task.history.empty()) return "was cancelled";
    std::string errors = output.err;
    if (errors.empty() && !output.overflow.empty()) {
        for (TaskOutput& ends :
             gateway.output(job, {task.index, task.index, true}, api::LongStreams::end).tasks)
            errors = std::move(ends.err);
    }
    const std::string_view last_line = split(trim(errors), '\n').back();
    return describe_ending(task.history.back()) +
           (last_line.empty() ? "" : ": " + printable(last_line.substr(0, 200)));
}

ShardResult result_of(api::Gateway& gateway, JobId job, const TaskStatus& task, TaskOutput output) {
    ShardResult result{.task = {job, task.index}, .output = std::move(output)};
    if (task.state == TaskState::done) {
        result.is_lost = has_lost_stdout(result.output);
        if (result.is_lost) result.failure = "had its output purged before it was merged";
        return result;
    }
    result.failure = cause_of_failure(gateway, job, task, result.output);
    result.is_cancelled = task.state == TaskState::cancelled;
    result.lacks_its_input =
        std::ranges::count(task.history, DetailCode::input_unreadable, &Attempt::detail_code) > 0;
    return result;
}

}  // namespace

std::vector<ShardResult> read_results(api::Gateway& gateway, const Target& first, int most) {
    // The states are read first. A task that is done never runs again, so its output is then the final one.
    std::vector<TaskStatus> tasks =
        gateway.tasks(first.job, {.from = first.index.value_or(1), .limit = most}).tasks;
    tasks.erase(std::ranges::find_if(tasks, [](const TaskStatus& task) { return !has_ended(task.state); }),
                tasks.end());
    if (tasks.empty()) return {};
    OutputPage page =
        gateway.output(first.job, {tasks.front().index, tasks.back().index, true}, api::LongStreams::none);
    std::vector<ShardResult> results;
    for (const TaskStatus& task : tasks) {
        if (page.next && task.index >= *page.next) break;
        const auto output = std::ranges::lower_bound(page.tasks, task.index, {}, &TaskOutput::index);
        const bool has_printed = output != page.tasks.end() && output->index == task.index;
        results.push_back(
            result_of(gateway, first.job, task, has_printed ? std::move(*output) : TaskOutput{}));
    }
    return results;
}

void copy_result(api::Gateway& gateway, const ShardResult& result, bool is_last_shard,
                 wire::FarmState::Header& header, const ResultSinks& sinks) {
    const api::StoredStream out{gateway, result.task.job, result.output, Stream::out};
    bool is_first = true;
    bool is_only_header = false;
    MissingLineBreak line_break;
    // A header with no rows below it may lack its line break too, in the trial as in a result.
    const HeaderTrial trial = [&] {
        std::optional<std::string> printed = sinks.header_trial();
        if (printed && !printed->empty() && !printed->ends_with('\n')) printed->append(line_break.text());
        return printed;
    };
    out.read(0, out.size(), [&](std::string_view piece) {
        if (header.lines() > 0) line_break.take(piece);
        if (!std::exchange(is_first, false)) return sinks.out(piece);
        const bool needs_line_break = std::ssize(piece) == out.size() && !line_break.text().empty();
        const std::string completed = needs_line_break ? std::string{piece}.append(line_break.text()) : "";
        const std::size_t repeated =
            repeated_header_size(header, needs_line_break ? completed : piece, trial);
        if (repeated > 0 && sinks.on_repeated_header) sinks.on_repeated_header();
        is_only_header = repeated > piece.size();
        if (!is_only_header) sinks.out(piece.substr(repeated));
    });
    if (!is_last_shard && !is_only_header) sinks.out(line_break.text());
    const api::StoredStream err{gateway, result.task.job, result.output, Stream::err};
    err.read(0, err.size(), sinks.err);
}

void record_failure(api::Gateway& gateway, const ShardResult& result, wire::FarmState::Failure& failure) {
    failure.set_cause(result.failure.value_or(""));
    failure.set_job(result.is_lost ? 0 : number(result.task.job));
    failure.set_index(result.task.index.value_or(0));
    // Long output that nobody has read would keep the job for ever.
    std::vector<api::OutputFile> streams;
    streams.reserve(result.output.overflow.size());
    for (const Overflow& overflow : result.output.overflow)
        streams.push_back(
            {result.output.index, result.output.attempt, api::output_number_of(overflow.stream)});
    api::mark_streams_delivered(gateway, result.task.job, std::move(streams));
}

void list_for_purge(wire::FarmState& state, const Target& task) {
    const TaskIndex index = task.index.value_or(0);
    if (!state.unpurged().empty()) {
        wire::FarmState::TaskRange& last = *state.mutable_unpurged()->rbegin();
        if (last.job() == number(task.job) && last.last() + 1 == index &&
            index - last.first() < limits::page_rows)
            return last.set_last(index);
    }
    wire::FarmState::TaskRange& range = *state.add_unpurged();
    range.set_job(number(task.job));
    range.set_first(index);
    range.set_last(index);
}

void purge_listed(api::Gateway& gateway, wire::FarmState& state) {
    for (const wire::FarmState::TaskRange& range : state.unpurged())
        gateway.purge_done_tasks(JobId{range.job()}, range.first(), range.last());
    state.clear_unpurged();
}

}  // namespace htcgrid::workflow
