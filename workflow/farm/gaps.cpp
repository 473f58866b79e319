#include "workflow/farm/gaps.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/farm/farm_jobs.hpp"
#include "workflow/farm/version.hpp"

namespace htcgrid::workflow {
namespace {

using Failure = wire::FarmState::Failure;

std::optional<ShardResult> result_for(api::Gateway& gateway, const Failure& failure) {
    std::vector<ShardResult> results = read_results(gateway, {JobId{failure.job()}, failure.index()}, 1);
    return results.empty() ? std::nullopt : std::optional{std::move(results.front())};
}

/// Writes OUTPUT.next, and returns the state that describes it.
wire::FarmState write_next_output(api::Gateway& gateway, const FarmFiles& files,
                                  const std::set<std::int64_t>& done, ResultSinks sinks) {
    wire::FarmState next = files.state();
    next.clear_failures();
    FileAppender output{files.path(".next"), 0};
    std::int64_t copied = 0;
    const auto copy_up_to = [&](std::int64_t end) {
        output.copy(files.output_path(), copied, end);
        copied = std::max(copied, end);
    };
    sinks.out = [&](std::string_view bytes) { output.write(bytes); };
    sinks.on_repeated_header = [&] {
        if (output.size() == 0) copy_up_to(std::ssize(next.header().text()));
    };
    for (Failure failure : files.state().failures()) {
        copy_up_to(failure.output_offset());
        const std::optional<ShardResult> result =
            done.contains(failure.shard()) ? result_for(gateway, failure) : std::nullopt;
        if (result && !result->failure) {
            copy_result(gateway, *result, failure.is_last_shard(), *next.mutable_header(), sinks);
            list_for_purge(next, result->task);
        } else {
            failure.set_output_offset(output.size());
            *next.add_failures() = std::move(failure);
        }
    }
    copy_up_to(files.state().mark().output_bytes());
    output.sync();
    next.mutable_mark()->set_output_bytes(output.size());
    return next;
}

/// Writes OUTPUT.failed.next with the records of the shards that have still failed.
void write_next_failed_records(const FarmFiles& files, wire::FarmState& next) {
    const fs::path failed = files.path(".failed");
    // If the user has changed the file, it is left as it is.
    if (length_of(failed) != files.state().failed_bytes()) return next.clear_failed_bytes();
    FileAppender records{files.path(".failed.next"), 0};
    records.write(next.header().of_input());
    std::int64_t offset = records.size();
    auto left = next.failures().begin();
    for (const Failure& failure : files.state().failures()) {
        if (left != next.failures().end() && left->shard() == failure.shard()) {
            records.copy(failed, offset, offset + failure.size());
            ++left;
        }
        offset += failure.size();
    }
    records.sync();
    next.set_failed_bytes(records.size());
}

/// Returns nothing if a farm is running, which then fills the gaps itself.
std::unique_ptr<FarmFiles> open_unless_locked(const fs::path& output) {
    try {
        return std::make_unique<FarmFiles>(output);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::conflict) throw;
        return nullptr;
    }
}

constexpr std::string_view edited_source = "a script or program has been modified";
constexpr std::string_view rerun_advice = "run the farm's command again, with --restart if that asks for it";

/// The gateway deletes a result once it is in the output, so a retried shard's that it still has is missing
/// there. A first attempt's result may be of a shard that a resumed farm has replaced.
void check_nothing_is_unmerged(api::Gateway& gateway, const JobStatus& job, const fs::path& output) {
    if (job.state != TaskState::done) return;
    for (std::optional<TaskIndex> next = 0; next;) {
        const OutputPage page = gateway.output(job.id, {.from = *next}, api::LongStreams::none);
        for (const TaskOutput& task : page.tasks) {
            const bool has_result =
                !task.out.empty() || std::ranges::any_of(task.overflow, &Overflow::is_stored);
            if (task.attempt == 1 || !has_result) continue;
            fail(ErrorKind::conflict,
                 "the result of task {} is in no output file, since this farm's {} is gone. Unless a later "
                 "run has completed the output, move the output and that file back, and run 'htcgrid wait' "
                 "again",
                 to_string(Target{job.id, task.index}), quote(output.native() + ".farm"));
        }
        next = page.next;
    }
}

}  // namespace

FilledGaps fill_gaps(api::Gateway& gateway, FarmFiles& files, const ResultSinks& sinks,
                     const std::function<void()>& check) {
    FilledGaps filled;
    std::set<std::int64_t> done;
    for (Failure& failure : *files.state().mutable_failures()) {
        if (failure.job() == 0) continue;
        const std::optional<ShardResult> result = result_for(gateway, failure);
        if (!result) return {.is_pending = true};
        result->failure ? record_failure(gateway, *result, failure)
                        : static_cast<void>(done.insert(failure.shard()));
        filled.lacks_its_input = filled.lacks_its_input || result->lacks_its_input;
    }
    if (done.empty()) return filled;
    check();
    wire::FarmState next;
    try {
        next = write_next_output(gateway, files, done, sinks);
        write_next_failed_records(files, next);
    } catch (const Error&) {
        for (const char* const suffix : {".next", ".failed.next"}) ::unlink(files.path(suffix).c_str());
        throw;
    }
    filled.count = files.state().failures_size() - next.failures_size();
    files.state() = std::move(next);
    files.replace_by_next_files();
    purge_listed(gateway, files.state());
    return filled;
}

std::optional<fs::path> output_for_retried_shards(api::Gateway& gateway, const JobStatus& job) {
    if (job.open || job.counts.failed == 0) return std::nullopt;
    std::optional<fs::path> output = output_of_farm_job(gateway, job);
    if (!output) return std::nullopt;
    const bool has_state = fs::exists(output->native() + ".farm");
    const std::unique_ptr<FarmFiles> files = has_state ? open_unless_locked(*output) : nullptr;
    if (!has_state || (files && !is_job_of_farm(job, files->state().id()))) {
        fail(ErrorKind::conflict,
             "the results of job {} can no longer be merged: a later run has completed {} or started over, "
             "or its .farm file has been moved",
             number(job.id), quote(output->native()));
    }
    if (files && has_touched_source(files->state()))
        fail(ErrorKind::conflict, "{} since the farm ran: {}", edited_source, rerun_advice);
    return output;
}

std::string deliver_retried_shards(api::Gateway& gateway, const JobStatus& job, const ByteSink& on_stderr) {
    const std::optional<fs::path> output = output_of_farm_job(gateway, job);
    if (!output) return "";
    const bool has_state = fs::exists(output->native() + ".farm");
    const std::unique_ptr<FarmFiles> files = has_state ? open_unless_locked(*output) : nullptr;
    if (!has_state || (files && !is_job_of_farm(job, files->state().id()))) {
        check_nothing_is_unmerged(gateway, job, *output);
        return "";
    }
    if (!files || !files->state().has_ended()) return "";
    wire::FarmState& state = files->state();
    const std::string name = quote(output->native());
    forget_missing_jobs(state, find_farm_jobs(gateway, state.id(), JobId{state.oldest_job()}));
    const FilledGaps filled = fill_gaps(gateway, *files, {.err = on_stderr}, [&] {
        std::optional<std::string> change = files->change_of_output();
        if (has_touched_source(state)) change = edited_source;
        if (!change) return;
        fail(ErrorKind::conflict, "{} since the farm ran, so the retried shards are not put into {}: {}",
             *change, name, rerun_advice);
    });
    if (filled.count > 0) files->finish();
    if (const JobStatus listed = job.part_of ? gateway.status(*job.part_of) : job; listed.progress) {
        JobProgress progress = *listed.progress;
        progress.failed = state.failures_size();
        progress.done = static_cast<double>(state.mark().shards() - progress.failed);
        gateway.report_progress(listed.id, {progress});
    }
    if (state.failures().empty() && state.is_at_end())
        return fmt::format("{} now has the results of all {}.", name,
                           count_of(state.mark().records(), "record"));
    if (job.state == TaskState::done)
        fail(ErrorKind::conflict, "{} still lacks results", name, Remedy{"run the farm's command again"});
    if (filled.count == 0) return "";
    return fmt::format("{} has gained the results of {}, and lacks others.", name,
                       count_of(filled.count, "shard"));
}

}  // namespace htcgrid::workflow
