#include "workflow/farm/farm.hpp"

#include <cmath>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/reports.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::int64_t max_window_shards = 20'000;
constexpr std::int64_t max_window_bytes = 48 * mebibyte;
/// Even beyond those limits, the window holds this many shards for each one that is running.
constexpr std::int64_t shards_per_slot = 4;

/// Returns the suffix for shard files, because some programs recognize a format by it.
std::string suffix_for(const std::string& input, RecordFormat format) {
    const fs::path name = input.ends_with(".gz") ? fs::path{input}.stem() : fs::path{input};
    if (name.has_extension() && name.extension().native().size() < 10) return name.extension();
    return format == RecordFormat::lines ? ".txt" : fmt::format(".{}", name_of(format));
}

}  // namespace

Farm::Farm(api::Gateway& gateway, FarmOptions options, FarmObserver observer)
    : options_{std::move(options)},
      observer_{std::move(observer)},
      cutter_{options_.input, options_.format, options_.size},
      version_{options_.job, options_.sources, options_.output, cutter_.format(), options_.size},
      merger_{options_.output, version_, cutter_.input(), options_.restarts},
      submitter_{gateway, options_.job, merger_.state().id(), suffix_for(options_.input, cutter_.format())} {
    if (!merger_.state().keeps_pairs()) cutter_.split_pairs();
}

api::FarmStatus Farm::run() {
    submitter_.find_earlier_jobs(JobId{merger_.state().oldest_job()}, merger_.abandoned_id());
    const TaskState state = run_shards();
    if (state == TaskState::cancelled) {
        if (is_open_) save();
        submitter_.cancel();
        return status(state);
    }
    save();
    submitter_.cancel_and_purge();
    merger_.finish();
    return status(state);
}

TaskState Farm::run_shards() {
    for (;;) {
        while (!cutter_.is_at_end() && has_room() && !observer_.is_interrupted()) send_batch();
        if (observer_.is_interrupted()) return TaskState::cancelled;
        if (window_.empty()) break;
        if (const auto job = window_.front().job) submitter_.await(*job);
        if (!merge()) return TaskState::cancelled;
        if (has_failed_too_often()) return TaskState::failed;
        if (saved_shards_ != merger_.state().mark().shards() &&
            Clock::now() > saved_at_ + std::chrono::milliseconds{500})
            save();
        observer_.on_progress(status(TaskState::running));
    }
    merger_.verify_length(cutter_.shards());
    if (cutter_.input().stamp() != merger_.state().input_stamp())
        refuse("{} has changed while it was being read, so the output may be incomplete",
               cutter_.input().name());
    return merger_.state().failures().empty() ? TaskState::done : TaskState::failed;
}

bool Farm::has_room() const {
    const std::int64_t shards = std::ssize(window_);
    return (shards < max_window_shards && window_bytes_ < max_window_bytes) ||
           shards < shards_per_slot * (submitter_.counts().running + 1);
}

bool Farm::has_failed_too_often() const {
    return merger_.state().failures_size() >= options_.max_failures && merger_.is_past_earlier_run();
}

std::vector<Shard> Farm::read_batch() {
    try {
        return cutter_.next_batch();
    } catch (const Error&) {
        submitter_.cancel();
        merger_.forget_input_size();
        if (is_open_) save();
        throw;
    }
}

void Farm::send_batch() {
    const std::vector<Shard> batch = read_batch();
    // Ctrl-C ends a program that pipes into us too, and that looks like the end of the input.
    if (observer_.is_interrupted()) return;
    std::vector<Shard> needed;
    for (const Shard& shard : batch) {
        merger_.verify(shard);
        if (merger_.needs(shard)) needed.push_back(shard);
    }
    const std::int64_t merged = merger_.state().mark().shards();
    if (batch.back().number <= merged) return;
    if (!is_open_ && merger_.is_resumed()) {
        observer_.on_note(
            merger_.state().has_earlier()
                ? fmt::format("running {} again, and keeping the other results",
                              count_of(merger_.state().gaps_size(), "failed shard"))
                : fmt::format("resuming after {}", count_of(merger_.state().mark().records(), "record")));
        if (merger_.has_input_been_touched())
            observer_.on_note("the input has changed since, but not in the records that are done");
    }
    if (!is_open_) save();
    const std::vector<SubmittedShard> submitted = submitter_.submit_batch(std::move(needed), batch.back());
    auto next = submitted.begin();
    for (const Shard& shard : batch) {
        if (shard.number <= merged) continue;
        window_.push_back(
            next != submitted.end() && next->shard.number == shard.number ? *next++ : SubmittedShard{shard});
        window_bytes_ += shard.size;
    }
}

void Farm::check_sources() {
    const auto name = version_.find_edited_source();
    if (!name) return;
    save();
    submitter_.cancel();
    fail(ErrorKind::conflict,
         "{} has changed while the farm was running: undo that and run the same command, or start over with "
         "--restart",
         quote(*name));
}

bool Farm::merge() {
    while (!window_.empty() && !has_failed_too_often()) {
        const std::vector<ShardResult> results =
            window_.front().job ? submitter_.results(window_) : std::vector<ShardResult>(1);
        if (results.empty()) break;
        // Checking after the results were read ensures that none came from an edited program.
        check_sources();
        for (const ShardResult& result : results) {
            if (result.is_cancelled) {
                observer_.on_note(
                    fmt::format("job {} has been cancelled", number(window_.front().job.value_or(JobId{}))));
                return false;
            }
            merge(result);
            if (has_failed_too_often()) break;
        }
    }
    return true;
}

void Farm::merge(const ShardResult& result) {
    const auto& [shard, job, index] = window_.front();
    merger_.begin(shard);
    if (result.failure) {
        merger_.fail(shard, *result.failure);
    } else if (job) {
        merger_.write(result.output.out);
        const auto write = [&](std::string_view piece) { merger_.write(piece); };
        if (const auto loss = submitter_.read_overflow(*job, result.output, Stream::out, write))
            fail(ErrorKind::not_found, "{}", *loss);
        if (!result.output.err.empty()) observer_.on_stderr(result.output.err);
        // The result is whole without the end of the shard's log.
        if (const auto loss = submitter_.read_overflow(*job, result.output, Stream::err, observer_.on_stderr))
            observer_.on_note(*loss);
    }
    merger_.end(shard);
    window_bytes_ -= shard.size;
    window_.pop_front();
}

void Farm::save() {
    merger_.set_oldest_job(submitter_.oldest());
    std::exchange(is_open_, true) ? merger_.save() : merger_.open();
    saved_shards_ = merger_.state().mark().shards();
    saved_at_ = Clock::now();
    submitter_.purge_all_but(window_);
}

api::FarmStatus Farm::status(TaskState state) const {
    const wire::FarmState& saved = merger_.state();
    api::FarmStatus status{.state = state,
                           .counts = submitter_.counts(),
                           .counted = cutter_.is_at_end(),
                           .records = saved.mark().records(),
                           .output_bytes = saved.mark().output_bytes(),
                           .jobs = submitter_.jobs()};
    for (const wire::FarmState::Failure& failure : saved.failures())
        status.failures.push_back({failure.shard(), failure.first_record(),
                                   failure.first_record() + failure.records() - 1, failure.cause()});
    TaskCounts& counts = status.counts;
    counts.failed = saved.failures_size();
    if (state != TaskState::running) counts = {.failed = counts.failed, .cancelled = std::ssize(window_)};
    counts.done = std::max<std::int64_t>(saved.mark().shards() + std::ssize(window_) - counts.total(), 0);
    const Input& input = cutter_.input();
    if (const auto size = input.size(); size && !status.counted) {
        const double rest = static_cast<double>(*size) / static_cast<double>(input.position()) - 1;
        counts.waiting = std::max(std::llround(rest * static_cast<double>(cutter_.shards())), 1LL);
    }
    return status;
}

}  // namespace htcgrid::workflow
