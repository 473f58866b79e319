#include "workflow/farm/farm.hpp"

#include <algorithm>
#include <cmath>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/farm/gaps.hpp"
#include "workflow/farm/old_state.hpp"

namespace htcgrid::workflow {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t max_window_shards = 20'000;
constexpr std::int64_t max_window_bytes = 16 * gibibyte;
constexpr std::int64_t max_window_copied_bytes = 48 * mebibyte;
/// Even beyond those limits, the window holds this many shards for each one that is running.
constexpr std::int64_t shards_per_slot = 4;

}  // namespace

Farm::Farm(api::Gateway& gateway, FarmOptions options, FarmObserver observer)
    : gateway_{gateway},
      options_{std::move(options)},
      observer_{std::move(observer)},
      files_{options_.output, options_.key},
      cutter_{options_.input, cutting_rules()},
      version_{options_.job, options_.sources, options_.output, cutter_.rules()},
      start_{start_run(files_, version_, cutter_.input(), options_.key, options_.restarts)},
      jobs_{gateway, options_.job, options_.output, options_.input, cutter_, state_} {
    wire::FarmState::Header& header = *state_.mutable_header();
    const int lines = options_.output_header_lines.value_or(options_.cutting.header_lines);
    // The user may settle a doubt about the header, as long as nothing has been left out or repeated.
    const bool settles_doubt = header.use() == wire::FarmState::Header::UNDECIDED
                                   ? header.lines() > 0
                                   : header.use() == wire::FarmState::Header::ABSENT && lines == 0;
    if (header.lines() != lines && state_.mark().output_bytes() > 0 && !settles_doubt)
        refuse_change(files_, "--output-header has changed");
    header.set_lines(lines);
    header.set_is_given(options_.output_header_lines.has_value());
    header.set_of_input(cutter_.header());
}

CuttingRules Farm::cutting_rules() {
    CuttingRules rules = options_.cutting;
    if (options_.restarts) {
        if (state_.has_earlier()) ::unlink(files_.path(".earlier").c_str());
        return rules;
    }
    convert_old_state(files_);
    if (state_.copies_input()) rules.may_read_in_place = false;
    const std::optional<RecordFormat> format = format_of_run(state_, options_.job, rules);
    if (format && state_.mark().shards() > 0 && !rules.format) rules.format = format;
    if (format && !state_.keeps_pairs()) rules.keeps_pairs = false;
    return rules;
}

api::FarmStatus Farm::run() {
    TaskState state = TaskState::cancelled;
    try {
        state = run_shards();
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::unavailable && has_jobs_) jobs_.cancel();
        throw;
    }
    if (state == TaskState::cancelled) prepare_jobs();
    if (files_.is_open()) save();
    jobs_.report_progress(status(state).counts);
    state_.is_at_end() && state != TaskState::cancelled ? jobs_.close() : jobs_.cancel();
    if (state == TaskState::done || state == TaskState::failed) files_.finish();
    return status(state);
}

TaskState Farm::run_shards() {
    Clock::time_point next_report;
    while (!cutter_.is_at_end() || !window_.empty()) {
        if (const Stop stop = send_batches()) return *stop;
        if (window_.empty()) continue;
        jobs_.await_change();
        if (const Stop stop = merge_ready()) return *stop;
        if (saved_shards_ != state_.mark().shards() && Clock::now() > saved_at_ + 500ms) save();
        const api::FarmStatus now = status(TaskState::running);
        observer_.on_progress(now);
        if (Clock::now() < next_report) continue;
        jobs_.report_progress(jobs_.with_unmerged_failures(now.counts));
        next_report = Clock::now() + 1s;
    }
    if (cutter_.shards() < state_.mark().shards()) refuse_change(files_, "the input has changed");
    open_files();
    check_for_edits();
    if (const Stop stop = settle_failures()) return *stop;
    state_.set_is_at_end(true);
    return state_.failures().empty() ? TaskState::done : TaskState::failed;
}

bool Farm::has_room() const {
    const std::int64_t shards = std::ssize(window_);
    return (shards < max_window_shards && window_bytes_ < max_window_bytes &&
            window_copied_bytes_ < max_window_copied_bytes) ||
           shards < shards_per_slot * (jobs_.counts().running + 1);
}

void Farm::prepare_jobs() {
    if (std::exchange(has_jobs_, true)) return;
    if (!start_.discarded_id.empty())
        discard_farm_jobs(gateway_, start_.discarded_id, start_.oldest_discarded_job);
    jobs_.take_over();
}

void Farm::open_files() {
    if (files_.is_open()) return;
    prepare_jobs();
    if (!state_.failures().empty())
        observer_.on_note(fmt::format("running {} again, and keeping the other results",
                                      count_of(state_.failures_size(), "failed shard")));
    if (state_.mark().shards() > 0 && !state_.is_at_end())
        observer_.on_note(fmt::format("resuming after {}", count_of(state_.mark().records(), "record")));
    if (files_.is_complete() && !options_.key.empty())
        observer_.on_note("the farm with this --key has already finished, so no shard is run");
    if (state_.mark().shards() > 0 && start_.has_input_been_touched)
        observer_.on_note("the input has changed since, but not in the records that are done");
    files_.open();
    saved_shards_ = state_.mark().shards();
    saved_at_ = Clock::now();
}

Farm::Stop Farm::send_batches() {
    // Results are merged meanwhile, so that they do not pile up at the gateway.
    const auto deadline = Clock::now() + 200ms;
    while (!observer_.is_interrupted()) {
        if (cutter_.is_at_end() || !has_room() || Clock::now() > deadline) return std::nullopt;
        if (const Stop stop = send_batch()) return stop;
    }
    return TaskState::cancelled;
}

Farm::Stop Farm::send_batch() {
    std::vector<Shard> batch;
    try {
        batch = cutter_.next_batch();
    } catch (const Error&) {
        // The user may mend the input, which can change its size.
        state_.clear_input_size();
        if (files_.is_open()) save();
        throw;
    }
    // Ctrl-C ends a program that pipes into us too, and that looks like the end of the input.
    if (observer_.is_interrupted()) return TaskState::cancelled;
    const auto first_new = std::ranges::upper_bound(batch, state_.mark().shards(), {}, &Shard::number);
    if (const Stop stop = revisit({batch.begin(), first_new})) return stop;
    const std::span<const Shard> shards{first_new, batch.end()};
    if (shards.empty()) return std::nullopt;
    // A pipe has no size by which its growth could have been seen earlier.
    if (files_.is_complete()) refuse_change(files_, "the input has changed");
    open_files();
    const std::vector<Target> tasks = jobs_.submit(shards);
    if (tasks.empty()) return TaskState::cancelled;
    for (std::size_t at = 0; const Shard& shard : shards) {
        window_.push_back({shard, tasks[at++]});
        window_bytes_ += shard.size;
        window_copied_bytes_ += cutter_.copied_bytes(shard);
    }
    return std::nullopt;
}

Farm::Stop Farm::revisit(std::span<const Shard> shards) {
    if (!shards.empty() && shards.back().number == state_.mark().shards() &&
        shards.back().digest != state_.mark().digest())
        refuse_change(files_, "the input has changed");
    std::vector<Shard> again;
    std::vector<wire::FarmState::Failure*> failures;
    for (const Shard& shard : shards) {
        if (revisited_failures_ == state_.failures_size() ||
            state_.failures(revisited_failures_).shard() != shard.number)
            continue;
        prepare_jobs();
        wire::FarmState::Failure& failure = *state_.mutable_failures(revisited_failures_++);
        keep_failed_records(shard, failure);
        if (jobs_.is_retried(failure)) continue;
        again.push_back(shard);
        failures.push_back(&failure);
    }
    const std::vector<Target> tasks = jobs_.submit(again);
    if (tasks.size() < again.size()) return TaskState::cancelled;
    for (std::size_t at = 0; const Target& task : tasks) {
        failures[at]->set_job(number(task.job));
        failures[at++]->set_index(task.index.value_or(0));
    }
    return std::nullopt;
}

void Farm::keep_failed_records(const Shard& shard, wire::FarmState::Failure& failure) {
    for (std::int64_t offset = 0; offset == 0 || offset < shard.size; offset += mebibyte)
        files_.add_failed_records(shard.read(offset, mebibyte));
    failure.set_size(shard.size);
}

void Farm::check_for_edits() {
    if (cutter_.input().stamp() != state_.input_stamp()) {
        save();
        refuse("{} has changed while it was being read, so the output is incomplete", cutter_.input().name());
    }
    const auto name = version_.find_edited_source();
    if (!name) return;
    save();
    fail(ErrorKind::conflict, "{} has changed while the farm was running", quote(*name),
         Remedy{"undo that and run the same command, or start over with --restart"});
}

Farm::Stop Farm::merge_ready() {
    // Shards are cut meanwhile, so that the slots do not run out of work.
    const auto deadline = Clock::now() + 200ms;
    while (!window_.empty() && Clock::now() < deadline) {
        if (state_.failures_size() >= options_.max_failures) {
            if (const Stop stop = settle_failures()) return stop;
            if (state_.failures_size() >= options_.max_failures) return TaskState::failed;
        }
        const int most = std::clamp(results_to_read_, 16, 4000);
        const std::vector<ShardResult> results = read_results(gateway_, window_.front().task, most);
        results_to_read_ = 2 * static_cast<int>(results.size());
        if (results.empty()) break;
        // Checking after the results were read ensures that none came from an edited file.
        check_for_edits();
        if (const Stop stop = merge(results)) return stop;
        if (std::ssize(results) < most && state_.failures_size() < options_.max_failures) break;
    }
    return std::nullopt;
}

Farm::Stop Farm::merge(const std::vector<ShardResult>& results) {
    for (const ShardResult& result : results) {
        if (window_.empty() || state_.failures_size() >= options_.max_failures) break;
        // The next shard may be in another job, if an earlier run has done it.
        const Target& wanted = window_.front().task;
        if (result.task.job != wanted.job || result.task.index != wanted.index) break;
        if (const Stop stop = merge(result)) return stop;
    }
    return std::nullopt;
}

Farm::Stop Farm::merge(const ShardResult& result) {
    if (result.lacks_its_input && cutter_.is_in_place()) return switch_to_copies();
    if (result.is_cancelled && !jobs_.is_open(result.task.job)) {
        observer_.on_note(fmt::format("job {} has been cancelled", number(result.task.job)));
        return TaskState::cancelled;
    }
    const Shard& shard = window_.front().shard;
    const bool is_last_shard = cutter_.is_at_end() && shard.number == cutter_.shards();
    if (result.failure) {
        wire::FarmState::Failure failure;
        failure.set_is_last_shard(is_last_shard);
        failure.set_shard(shard.number);
        failure.set_first_record(shard.first_record);
        failure.set_records(shard.records);
        failure.set_output_offset(files_.written());
        record_failure(gateway_, result, failure);
        keep_failed_records(shard, failure);
        *state_.add_failures() = std::move(failure);
    } else {
        wire::FarmState::Header& header = *state_.mutable_header();
        const auto use_before = header.use();
        copy_result(gateway_, result, is_last_shard, header,
                    {.out = [&](std::string_view bytes) { files_.write(bytes); },
                     .err = observer_.on_stderr,
                     .header_trial = header_trial()});
        if (header.use() != use_before) note_guessed_header();
        list_for_purge(state_, result.task);
    }
    wire::FarmState::Mark& mark = *state_.mutable_mark();
    mark.set_shards(shard.number);
    mark.set_records(shard.first_record + shard.records - 1);
    mark.set_digest(shard.digest);
    mark.set_output_bytes(files_.written());
    (*state_.mutable_last_merged())[number(result.task.job)] = result.task.index.value_or(0);
    window_bytes_ -= shard.size;
    window_copied_bytes_ -= cutter_.copied_bytes(shard);
    window_.pop_front();
    return std::nullopt;
}

void Farm::note_guessed_header() const {
    const wire::FarmState::Header& header = state_.header();
    if (header.use() != wire::FarmState::Header::REPEATED || header.is_given() ||
        header.text() == header.of_input())
        return;
    observer_.on_note(fmt::format("{} is taken for the results' header, and is kept only once",
                                  quote(trim(header.text()))));
}

HeaderTrial Farm::header_trial() {
    return [this] { return jobs_.try_header(observer_.is_interrupted); };
}

Farm::Stop Farm::settle_failures() {
    if (state_.failures().empty()) return std::nullopt;
    save();
    for (;;) {
        const FilledGaps filled =
            fill_gaps(gateway_, files_, {.err = observer_.on_stderr, .header_trial = header_trial()},
                      [&] { check_for_edits(); });
        if (filled.lacks_its_input && cutter_.is_in_place()) return switch_to_copies();
        if (!filled.is_pending) return std::nullopt;
        if (observer_.is_interrupted()) return TaskState::cancelled;
        jobs_.await_change();
        observer_.on_progress(status(TaskState::running));
    }
}

Farm::Stop Farm::switch_to_copies() {
    observer_.on_note(
        fmt::format("a node cannot read {}, so the shards are sent to the nodes", cutter_.input().name()));
    state_.set_copies_input(true);
    return TaskState::waiting;
}

void Farm::save() {
    files_.save();
    saved_shards_ = state_.mark().shards();
    saved_at_ = Clock::now();
    purge_listed(gateway_, state_);
}

api::FarmStatus Farm::status(TaskState state) const {
    api::FarmStatus status{.state = state,
                           .counts = jobs_.counts(),
                           .counted = cutter_.is_at_end(),
                           .records = state_.mark().records(),
                           .output_bytes = state_.mark().output_bytes(),
                           .jobs = jobs_.ids()};
    for (const wire::FarmState::Failure& failure : state_.failures()) {
        status.failures.push_back({failure.shard(), failure.first_record(),
                                   failure.first_record() + failure.records() - 1, failure.cause()});
        if (failure.job() != 0) status.failures.back().task = {JobId{failure.job()}, failure.index()};
    }
    TaskCounts& counts = status.counts;
    counts.failed = state_.failures_size();
    if (state != TaskState::running) counts = {.failed = counts.failed, .cancelled = std::ssize(window_)};
    counts.done = std::max<std::int64_t>(state_.mark().shards() + std::ssize(window_) - counts.total(), 0);
    const Input& input = cutter_.input();
    if (const auto size = input.size(); size && !status.counted) {
        const double rest = static_cast<double>(*size) / static_cast<double>(input.position()) - 1;
        counts.waiting = std::max(std::llround(rest * static_cast<double>(cutter_.shards())), 1LL);
    }
    return status;
}

}  // namespace htcgrid::workflow
