#include "libhtcgrid/store/reports.hpp"

#include <algorithm>
#include <deque>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/task_groups.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/reports.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr std::size_t longest_detail = 2000;

/// One message of a launcher about an attempt.
template <class Message>
struct Reported {
    LauncherId launcher;
    AttemptKey attempt;
    const Message* message;
};

struct EndedAttempt {
    LauncherId launcher;
    AttemptKey attempt;
    Attempt record;
    const wire::Result* result;
    std::int64_t queue;
    int group;
};

/// Calls `use` with the arrays that the statements here begin with: launcher, job, index and attempt number.
template <class Items, class Use>
auto with_keys(const Items& items, Use use) {
    return use(db::column(items, [](const auto& item) { return item.launcher; }),
               db::column(items, [](const auto& item) { return item.attempt.job; }),
               db::column(items, [](const auto& item) { return item.attempt.index; }),
               db::column(items, [](const auto& item) { return item.attempt.number; }));
}

template <class Items, class... Columns>
db::Rows run_for_attempts(Ledger& ledger, const sql::Query& query, const Items& items, Columns... columns) {
    return with_keys(items, [&](auto... keys) {
        return ledger.connection().run(query, std::move(keys)..., std::move(columns)...);
    });
}

template <class Items, class... Columns>
void send_for_attempts(Ledger& ledger, const sql::Query& query, const Items& items, Columns... columns) {
    with_keys(items, [&](auto... keys) {
        ledger.connection().send(query, std::move(keys)..., std::move(columns)...);
    });
}

template <class Message, class Getter>
db::Parameter message_column(const std::vector<Reported<Message>>& items, Getter getter) {
    return db::column(items,
                      [&](const Reported<Message>& item) { return std::invoke(getter, *item.message); });
}

template <class Message, class Getter>
db::Parameter message_bytes(const std::vector<Reported<Message>>& items, Getter getter) {
    return db::bytea_column(items, [&](const Reported<Message>& item) -> std::string_view {
        return std::invoke(getter, *item.message);
    });
}

template <class Items>
db::Parameter token_column(const Items& items) {
    return db::column(items, [](const auto& item) { return item.attempt.token; });
}

/// An absurd value from one launcher must not fail the commit that also has other launchers' reports.
Duration clamped_duration(std::int64_t microseconds) {
    return std::clamp(Duration{microseconds}, Duration{}, Duration{limits::time});
}

std::optional<Reason> reason_for(const wire::Result& result) {
    switch (result.ending()) {
        case wire::EXITED: return result.exit_code() == 0 ? std::nullopt : std::optional{Reason::exit};
        case wire::SIGNALLED: return Reason::signal;
        case wire::COULD_NOT_START: return Reason::could_not_start;
        case wire::TIME_LIMIT: return Reason::time_limit;
        case wire::OUT_OF_MEMORY: return Reason::out_of_memory;
        case wire::OUTPUT_FAILED: return Reason::output;
        case wire::CANCELLED: return Reason::cancelled;
        case wire::LAUNCHER_STOPPED: return Reason::launcher_stopped;
        default: return Reason::launcher_lost;
    }
}

std::optional<DetailCode> detail_code_of(const wire::Result& result) {
    switch (result.detail_code()) {
        case wire::NODE_DRAINED: return DetailCode::node_drained;
        case wire::INPUT_UNREADABLE: return DetailCode::input_unreadable;
        case wire::BAD_PATH: return DetailCode::bad_path;
        case wire::FORBIDDEN_PATH: return DetailCode::forbidden_path;
        default: return std::nullopt;
    }
}

Attempt attempt_from(const wire::Result& result, Timestamp now) {
    const Timestamp ended = now - clamped_duration(result.age_us());
    return {.started = ended - clamped_duration(result.run_us()),
            .ended = ended,
            .reason = reason_for(result),
            .exit_code = result.has_exit_code() ? std::optional{result.exit_code()} : std::nullopt,
            .signal = result.has_signal() ? std::optional{result.signal()} : std::nullopt,
            .cpu_time = clamped_duration(result.cpu_us()),
            .peak_memory = result.peak_memory(),
            .detail = printable(result.detail().substr(0, longest_detail)),
            .submits_child_job = !reason_for(result) && result.next_step() == wire::SUBMIT_CHILD,
            .version = printable(result.version().substr(0, longest_detail)),
            .stderr_path = result.stderr_path().substr(0, limits::path_bytes),
            .detail_code = detail_code_of(result),
            .detail_path = result.detail_path().substr(0, limits::path_bytes)};
}

Attempt lost_attempt(const std::string& cause, std::optional<Timestamp> started, Timestamp now) {
    return {.started = started,
            .ended = std::max(now, started.value_or(now)),
            .reason = Reason::launcher_lost,
            .detail = cause.empty() ? "its launcher forgot it" : printable(cause)};
}

void record_starts(Ledger& ledger, const std::vector<Reported<wire::Start>>& starts) {
    if (starts.empty()) return;
    const auto age = [](const wire::Start& start) { return clamped_duration(start.age_us()); };
    for (db::Row row : run_for_attempts(ledger, sql::mark_started, starts, message_column(starts, age),
                                        token_column(starts))) {
        AttemptKey key;
        row.read(key.job, key.index, key.number);
        ledger.start(key.job, key.index, key.number);
    }
}

/// The description of a child job holds its variables. This points its chunks at sealed copies, which go into
/// `copies`.
void seal_child_jobs(std::vector<Reported<wire::Chunk>>& chunks, std::deque<wire::Chunk>& copies) {
    for (Reported<wire::Chunk>& chunk : chunks) {
        if (!chunk.message->is_child_job()) continue;
        wire::Chunk& copy = copies.emplace_back(*chunk.message);
        copy.set_data(seal_bytes(copy.data()));
        chunk.message = &copy;
    }
}

void record_chunks(Ledger& ledger, std::vector<Reported<wire::Chunk>> chunks) {
    if (chunks.empty()) return;
    std::deque<wire::Chunk> sealed;
    seal_child_jobs(chunks, sealed);
    for (db::Row row : run_for_attempts(ledger, sql::add_chunks, chunks,
                                        message_column(chunks, &wire::Chunk::output_number),
                                        message_column(chunks, &wire::Chunk::offset),
                                        message_bytes(chunks, &wire::Chunk::data), token_column(chunks))) {
        ledger.touch(row.next<JobId>());
    }
}

void record_long_streams(Ledger& ledger, const std::vector<EndedAttempt>& attempts) {
    std::vector<Reported<wire::LongStream>> streams;
    for (const EndedAttempt& ended : attempts) {
        if (ended.result == nullptr) continue;
        for (const auto& stream : ended.result->long_streams())
            streams.push_back({ended.launcher, ended.attempt, &stream});
    }
    if (streams.empty()) return;
    send_for_attempts(
        ledger, sql::add_long_streams, streams, message_column(streams, &wire::LongStream::output_number),
        message_column(streams,
                       [](const wire::LongStream& one) { return std::max<std::int64_t>(one.size(), 1); }));
}

void record_files(Ledger& ledger, const std::vector<EndedAttempt>& attempts) {
    std::vector<AttemptKey> repeats;
    std::vector<AttemptKey> owners;
    std::vector<int> succeeded;
    std::vector<Reported<wire::OutputFile>> files;
    for (const EndedAttempt& ended : attempts) {
        if (ended.attempt.number > 1) repeats.push_back(ended.attempt);
        if (ended.result == nullptr || ended.result->next_step() == wire::SUBMIT_CHILD) continue;
        for (const auto& file : ended.result->files()) {
            owners.push_back(ended.attempt);
            succeeded.push_back(ended.record.reason ? 0 : 1);
            files.push_back({ended.launcher, ended.attempt, &file});
        }
    }
    const auto run = [&](const sql::Query& query, const std::vector<AttemptKey>& keys, auto... more) {
        if (keys.empty()) return;
        ledger.connection().send(query, db::column(keys, &AttemptKey::job),
                                 db::column(keys, &AttemptKey::index), db::column(keys, &AttemptKey::number),
                                 std::move(more)...);
    };
    run(sql::drop_earlier_files, repeats);
    run(sql::add_output_files, owners, message_column(files, &wire::OutputFile::output_number),
        message_bytes(files, &wire::OutputFile::name), message_column(files, &wire::OutputFile::size),
        message_column(files, &wire::OutputFile::executable), db::column(succeeded));
}

void record_rare_facts(Ledger& ledger, const std::vector<EndedAttempt>& attempts) {
    std::vector<AttemptKey> keys;
    std::vector<Attempt> records;
    for (const EndedAttempt& ended : attempts) {
        const Attempt& record = ended.record;
        if (!record.submits_child_job && record.version.empty() && record.stderr_path.empty() &&
            !record.detail_code)
            continue;
        keys.push_back(ended.attempt);
        records.push_back(record);
    }
    if (keys.empty()) return;
    ledger.connection().send(
        sql::add_rare_facts, db::column(keys, &AttemptKey::job), db::column(keys, &AttemptKey::index),
        db::column(keys, &AttemptKey::number), db::column(records, &Attempt::submits_child_job),
        db::column(records, &Attempt::version), db::bytea_column(records, &Attempt::stderr_path),
        db::column(records, &Attempt::detail_code), db::bytea_column(records, &Attempt::detail_path));
}

void record_attempts(Ledger& ledger, const std::vector<EndedAttempt>& attempts) {
    if (attempts.empty()) return;
    const auto field = [&](auto Attempt::* member) {
        return db::column(attempts, [&](const EndedAttempt& ended) { return ended.record.*member; });
    };
    const auto rare_field = [&](auto Attempt::* member) {
        return db::sparse_column(attempts, [&](const EndedAttempt& ended) { return ended.record.*member; });
    };
    send_for_attempts(ledger, sql::add_attempts, attempts, field(&Attempt::started), field(&Attempt::ended),
                      rare_field(&Attempt::reason), field(&Attempt::exit_code), rare_field(&Attempt::signal),
                      field(&Attempt::cpu_time), field(&Attempt::peak_memory), rare_field(&Attempt::detail),
                      db::column(attempts, &EndedAttempt::queue),
                      db::sparse_column(attempts, &EndedAttempt::group));
    record_rare_facts(ledger, attempts);
    record_long_streams(ledger, attempts);
    record_files(ledger, attempts);
}

void begin_wait(Ledger& ledger, const AttemptKey& attempt, int group, const wire::Result& result) {
    JobRow& job = ledger.edit(attempt.job);
    job.has_edges = job.has_child_jobs = ledger.hint().child_jobs = true;
    const std::optional<int> none;
    if (result.next_step() == wire::SUBMIT_CHILD) {
        ledger.connection().run(sql::await_child_job, attempt.job, attempt.index, attempt.number, 0, none);
        return ledger.count_active_child({attempt.job, group}, 1);
    }
    const wire::Deferral& deferral = result.deferral();
    ledger.connection().run(sql::await_child_job, attempt.job, attempt.index, none,
                            std::max(deferral.seconds(), 1),
                            deferral.has_job_result() ? std::optional{deferral.job_result()} : none);
}

NextStep next_step_of(const wire::Result& result) {
    switch (result.next_step()) {
        case wire::NO_RETRY: return NextStep::no_retry;
        case wire::KEEP_JOB_RESULT: return NextStep::keep_job_result;
        case wire::ABORT: return NextStep::abort;
        case wire::SUBMIT_CHILD:
        case wire::DEFER: return NextStep::wait;
        default: return NextStep::usual;
    }
}

/// Returns the group in which the task gets the larger request that its launcher has named, if it can have
/// that.
std::optional<int> larger_group(Ledger& ledger, const TaskGroupId& group, const wire::Result& result) {
    if (result.next_memory() <= 0 && result.next_time_us() <= 0) return std::nullopt;
    Revision change;
    if (result.next_memory() > 0)
        change.changes.resources.memory = std::min(result.next_memory(), limits::node_memory);
    if (result.next_time_us() > 0) change.changes.resources.time = clamped_duration(result.next_time_us());
    try {
        return revised_group(ledger, group, change);
    } catch (const Error& error) {
        // If no node has that much, the task fails as it would have without a range.
        if (error.kind() == ErrorKind::unavailable || error.kind() == ErrorKind::internal) throw;
        return std::nullopt;
    }
}

/// Applies a result to the task's job, and returns the task's next state.
TaskLifecycle apply_result(Ledger& ledger, const AttemptKey& attempt, const TaskLifecycle& task,
                           const wire::Result& result, std::optional<PendingAction> pending_action) {
    if (const auto group = larger_group(ledger, {attempt.job, task.group}, result)) {
        ledger.regroup({attempt.job, only(attempt.index), task}, *group);
        return after_growth(task, *group, pending_action);
    }
    JobRow& job = ledger.edit(attempt.job);
    const Outcome outcome{reason_for(result), next_step_of(result), result.abort_result()};
    const OutcomeEffect effect = after_outcome(attempt.index, task, outcome, pending_action,
                                               {job.budgets, job.final_index, job.result});
    if (!outcome.reason && outcome.next_step == NextStep::wait)
        begin_wait(ledger, attempt, task.group, result);
    if (effect.consumes_child_result && job.has_child_jobs)
        ledger.connection().run(sql::consume_child_job, attempt.job, attempt.index);
    job.result = effect.job_result;
    job.is_aborting = job.is_aborting || effect.aborts_job;
    return effect.task;
}

/// Changes the state of a task whose claim has just been deleted, and returns the attempt to record, if any.
std::optional<Attempt> close_claim(Ledger& ledger, const ReturnedClaim& claim, int group, db::Row& row) {
    const auto [id, index, number, token] = claim.attempt;
    TaskLifecycle task{.attempts = number - 1, .group = group};
    std::optional<PendingAction> pending_action;
    std::optional<Timestamp> started;
    Timestamp now;
    row.read(task.failures, task.losses, task.interruptions, task.retries, pending_action, started, now);
    const JobRow& job = ledger.edit(id);
    ledger.unclaim({id, task.group}, claim.result == nullptr
                                         ? std::nullopt
                                         : std::optional{clamped_duration(claim.result->run_us())});
    if (claim.result != nullptr && !started) ledger.start(id, index, number);
    if (claim.result != nullptr || started) task.state = TaskState::running;

    if (task.state == TaskState::ready && claim.loss.empty()) {
        ledger.put(task.state, {id, only(index), after_pending_action(task, pending_action)});
        ledger.hint().work = true;
        return std::nullopt;
    }
    // A prefetched task may have started without our knowing, so its loss too goes into the history.
    Attempt attempt =
        claim.result == nullptr ? lost_attempt(claim.loss, started, now) : attempt_from(*claim.result, now);
    if (claim.result == nullptr) {
        ledger.hint().work = true;
        ledger.touch(id);
    }
    ledger.put(task.state, {id, only(index),
                            claim.result != nullptr
                                ? apply_result(ledger, claim.attempt, task, *claim.result, pending_action)
                                : after_attempt(task, attempt.reason, pending_action, job.budgets)});
    return attempt;
}

}  // namespace

std::vector<JobId> jobs_in(std::span<const LauncherReport> reports) {
    std::vector<JobId> jobs;
    for (const auto& [launcher, report] : reports) {
        for (const auto& start : report->starts()) jobs.push_back(key_of(start.attempt()).job);
        for (const auto& chunk : report->chunks()) jobs.push_back(key_of(chunk.attempt()).job);
        for (const auto& result : report->results()) jobs.push_back(key_of(result.attempt()).job);
        for (const auto& returned : report->returned()) jobs.push_back(key_of(returned).job);
    }
    return jobs;
}

void record_reports(Ledger& ledger, std::span<const LauncherReport> reports) {
    std::vector<Reported<wire::Start>> starts;
    std::vector<Reported<wire::Chunk>> chunks;
    std::vector<ReturnedClaim> returned_claims;
    for (const auto& [launcher, report] : reports) {
        for (const auto& start : report->starts())
            starts.push_back({launcher, key_of(start.attempt()), &start});
        for (const auto& chunk : report->chunks())
            chunks.push_back({launcher, key_of(chunk.attempt()), &chunk});
        for (const auto& result : report->results()) {
            const bool may_have_started = result.is_start_unknown() && !result.detail().empty();
            returned_claims.push_back({launcher, key_of(result.attempt()),
                                       may_have_started ? nullptr : &result,
                                       may_have_started ? result.detail().substr(0, longest_detail) : ""});
        }
        for (const auto& returned : report->returned())
            returned_claims.push_back({launcher, key_of(returned)});
    }
    ledger.request_lock(jobs_in(reports));
    record_starts(ledger, starts);
    record_chunks(ledger, std::move(chunks));
    take_back(ledger, returned_claims);
}

void take_back(Ledger& ledger, std::span<const ReturnedClaim> claims) {
    if (claims.empty()) return;
    std::vector<JobId> jobs;
    jobs.reserve(claims.size());
    for (const ReturnedClaim& claim : claims) jobs.push_back(claim.attempt.job);
    ledger.request_lock(std::move(jobs));
    std::vector<EndedAttempt> attempts;
    for (db::Row row : run_for_attempts(ledger, sql::take_claims, claims, token_column(claims))) {
        const ReturnedClaim& claim = claims[row.next<std::size_t>() - 1];
        const auto queue = row.next<std::int64_t>();
        const int group = row.next<int>();
        if (auto attempt = close_claim(ledger, claim, group, row)) {
            attempts.push_back(
                {claim.launcher, claim.attempt, std::move(*attempt), claim.result, queue, group});
        }
    }
    record_attempts(ledger, attempts);
}

}  // namespace htcgrid::store
