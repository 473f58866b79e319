#include "launcher/node/launcher.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid::node {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

/// How long successful results are batched while no slot is waiting for a task. Each report costs a commit.
constexpr auto result_batching_time = 200ms;
/// Output and failures are batched for less time. A failure may stop its job.
constexpr auto update_delay = 40ms;
/// A task that ends within this time needs no separate report of its start.
constexpr auto start_delay = 10ms;
/// How long output waits after the gateway could not store it.
constexpr auto upload_retry_delay = 1s;
/// How long an exiting launcher tries to deliver results, after the tasks' grace period.
constexpr auto delivery_timeout = 5s;

/// One user's --warn may cost the other users of a partition at most this much of its time.
constexpr auto longest_shared_retirement = 15min;
/// Some schedulers send SIGCONT to all of a job's processes just before SIGTERM.
constexpr auto pause_time = 3s;

bool is_success(const wire::Result& result) {
    return result.ending() == wire::EXITED && result.exit_code() == 0;
}

void attribute_to_termination(wire::Result& result) {
    if (may_be_interruption(result) && !result.is_start_unknown())
        mark_interrupted(result, wire::LAUNCHER_STOPPED);
}

void add_variables(google::protobuf::RepeatedPtrField<wire::Variable>& list, const Environment& variables) {
    for (const auto& [name, value] : variables) {
        wire::Variable& variable = *list.Add();
        variable.set_name(name);
        variable.set_value(value);
    }
}

bool any_task(const AttemptKey& /*attempt*/) {
    return true;
}

}  // namespace

Launcher::Launcher(Machine& machine, LauncherOptions options)
    : machine_{machine},
      options_{std::move(options)},
      input_cache_{options_.scratch},
      runner_{machine.make_runner(options_.resources,
                                  {.on_chunk =
                                       [this](wire::Chunk chunk) {
                                           outbox_.add(std::move(chunk));
                                           upload_timer_.set_within({});
                                           report_timer_.set_within(update_delay);
                                       },
                                   .on_result =
                                       [this](wire::Result result, const Task& task, PendingOutputs outputs) {
                                           finish(std::move(result), task, std::move(outputs));
                                       },
                                   .on_return =
                                       [this](const Task& task) {
                                           outbox_.give_back(task.key);
                                           report_timer_.set_within(update_delay);
                                       }})},
      outbox_{options_.scratch},
      files_{*runner_, outbox_,
             [this] {
                 schedule_report(false, false);
                 upload_timer_.set_within({});
                 exit_if_done();
             }},
      dispatcher_{machine,
                  options_.token_prefix,
                  {.fill_hello = [this](wire::Hello& hello) { fill_hello(hello); },
                   .on_message = [this](const wire::FromDispatcher& message) { receive(message); },
                   .on_rejection = [this](const std::string& cause) { give_up(cause); }}},
      report_timer_{time_, [this] { report(); }},
      heartbeat_timer_{time_, [this] { send_heartbeat(); }},
      backlog_timer_{time_, [this] { advance(); }},
      // If the timer fired late, a signal may be pending too. One more turn of the loop handles it first.
      holding_timer_{time_,
                     [this] {
                         release_until_ = time_.now();
                         release_timer_.set({});
                     }},
      release_timer_{time_, [this] { release_due(release_until_); }},
      pause_timer_{time_,
                   [this] {
                       holding_timer_.set({});
                       advance();
                       report();
                   }},
      deadline_timer_{time_, [this] { leave("its partition's time is up"); }},
      exit_timer_{time_, [this] { machine_.exit(); }} {
    heartbeat_timer_.set(heartbeat_);
    if (options_.deadline) deadline_timer_.set(*options_.deadline - time_.now());
}

void Launcher::for_each_task(const std::function<void(const Task&)>& visit) {
    input_cache_.for_each(visit);
    backlog_.for_each(visit);
    runner_->for_each([&](const Runner::Running& running) {
        visit(running.task);
        std::ranges::for_each(running.batched_tasks, visit);
    });
}

void Launcher::fill_hello(wire::Hello& hello) {
    hello.set_host(options_.host);
    if (options_.deadline)
        hello.set_time_left_ms(std::chrono::floor<milliseconds>(*options_.deadline - time_.now()).count());
    hello.set_contact(options_.contact);
    hello.set_pid(::getpid());
    hello.set_cores(capacity_.cores);
    hello.set_memory(capacity_.memory);
    hello.set_amounts(std::string{capacity_.named});
    for_each_task([&](const Task& task) { set_id(*hello.add_held(), task.key); });
    for (const AttemptKey& attempt : outbox_.finished()) set_id(*hello.add_held(), attempt);
    for (const AttemptKey& attempt : held_.attempts()) set_id(*hello.add_held(), attempt);
    for (const AttemptKey& attempt : files_.pending()) set_id(*hello.add_held(), attempt);
    reported_at_ = time_.now();

    // Everything that was in flight on the old connection is sent again.
    outbox_.rewind();
    upload_retry_timer_.cancel();
    input_cache_.rewind();
    additions_.rewind();
    jobs_.clear();
    runner_->for_each([](Runner::Running& running) { running.is_start_reported = false; });
    awaits_acknowledgement_ = false;
    if (has_said_goodbye_) machine_.exit();
}

void Launcher::receive(const wire::FromDispatcher& message) {
    if (message.has_welcome()) handle_welcome(message.welcome());
    if (message.has_orders()) handle_orders(message.orders());
    if (message.has_piece()) take_piece(message.piece());
    if (message.has_upload_reply()) handle_upload_reply(message.upload_reply());
    if (message.has_cache_reply()) input_cache_.receive(message.cache_reply(), needed_inputs());
    if (message.has_addition_reply()) additions_.receive(message.addition_reply());
    advance();
    if (is_report_due_) report();
}

void Launcher::handle_welcome(const wire::Welcome& welcome) {
    heartbeat_ = milliseconds{welcome.lease_ms()} / 6;
    heartbeat_timer_.set_within(heartbeat_);
    kill_grace_ = milliseconds{welcome.rules().kill_grace_ms()};
    options_.start_timeout.reset();
    if (welcome.has_time_left_ms()) {
        const auto end = time_.now() + milliseconds{welcome.time_left_ms()};
        options_.deadline = std::min(options_.deadline.value_or(end), end);
        deadline_timer_.set(*options_.deadline - time_.now());
    }
    wire::NodeSetup setup;
    *setup.mutable_rules() = welcome.rules();
    setup.set_scratch(options_.scratch.native());
    setup.set_record_directory(options_.record_directory.native());
    setup.set_gpu_variable(options_.gpu_variable);
    add_variables(*setup.mutable_defaults(), options_.task_defaults);
    add_variables(*setup.mutable_prefixes(), options_.task_prefixes);
    runner_->set_up(std::move(setup), options_.deadline);
    has_been_welcomed_ = true;
    if (welcome.rules().site() != local_site) options_.is_in_allocation = true;
    offline_limit_ = milliseconds{welcome.offline_limit_ms()};
    extend_offline_deadline();
    // Stale tasks may be about to run elsewhere, so they get no grace period.
    withdraw(welcome.stale(), wire::LOST);
    for (const wire::AttemptId& attempt : welcome.stale()) stale_.insert(key_of(attempt));
    is_report_due_ = true;
}

/// The deadline counts from when the answered message was sent, since the answer may have been delayed.
void Launcher::extend_offline_deadline() {
    if (offline_limit_ == Duration{}) return;
    offline_deadline_ = reported_at_ + offline_limit_;
    runner_->set_offline_deadline(offline_deadline_);
}

void Launcher::handle_orders(const wire::Orders& orders) {
    if (awaits_acknowledgement_ && orders.acknowledged() == sequence_) {
        awaits_acknowledgement_ = false;
        round_trip_ = std::max(time_.now() - reported_at_, round_trip_ * 3 / 4);
        files_.acknowledge(outbox_.acknowledge());
        extend_offline_deadline();
        if (has_said_goodbye_) machine_.exit();
        if (is_leaving_ && is_idle()) is_report_due_ = true;
    }
    if (orders.checks_cache()) input_cache_.note_purge();
    for (const std::int64_t job : orders.forget_jobs()) jobs_.erase(JobId{job});
    for (const wire::Job& job : orders.jobs()) remember(job);
    for (const wire::Assignment& assignment : orders.run()) accept(assignment);
    for (const wire::Assignment& renewal : orders.renew())
        runner_->renew_credential(key_of(renewal.attempt()), renewal.detail().credential());
    withdraw(orders.recall(), std::nullopt);
    withdraw(orders.cancel(), wire::CANCELLED);
    withdraw(orders.interrupt(), wire::LAUNCHER_STOPPED);
    if (orders.leave()) leave("the command that it was started for has ended");
}

void Launcher::remember(const wire::Job& job) {
    try {
        jobs_[JobId{job.id()}] = {
            read_shared_description(job.shared(), additions_.credential_for(JobId{job.id()})), job.owner()};
    } catch (const Error& error) {
        log::warn("job {}: {}", job.id(), error.what());
    }
}

void Launcher::accept(const wire::Assignment& assignment) {
    Task task{.key = key_of(assignment.attempt()),
              .detail = assignment.detail(),
              .is_expedited = assignment.is_expedited(),
              .has_retries_left = assignment.has_retries_left()};
    const auto job = jobs_.find(task.key.job);
    if (is_leaving_ || is_paused()) {
        outbox_.give_back(task.key);
        is_report_due_ = true;
        return;
    }
    try {
        if (job == jobs_.end() || (options_.is_shared && job->second.owner.empty()))
            refuse("the launcher could not read its description");
        read_description(task, job->second.shared, capacity_);
    } catch (const Error& error) {
        return fail_to_start(task.key, error.what());
    }
    if (options_.is_shared) task.guest = job->second.owner;
    if (auto ready = input_cache_.add(std::move(task))) backlog_.push(std::move(*ready), time_.now());
}

void Launcher::take_piece(const wire::FilePiece& piece) {
    InputCache::Outcome outcome = input_cache_.receive(piece);
    for (Task& task : outcome.ready) backlog_.push(std::move(task), time_.now());
    for (const AttemptKey& attempt : outcome.failed) fail_to_start(attempt, outcome.cause);
    if (!outcome.ready.empty() && input_cache_.needs_eviction()) input_cache_.evict_all_but(needed_inputs());
}

std::set<std::string> Launcher::needed_inputs() {
    std::set<std::string> needed;
    for_each_task([&](const Task& task) {
        for (std::string& digest : task.digests()) needed.insert(std::move(digest));
    });
    return needed;
}

void Launcher::handle_upload_reply(const wire::UploadReply& reply) {
    outbox_.uploads().receive(reply);
    if (!reply.failure().empty()) upload_retry_timer_.set(upload_retry_delay);
}

void Launcher::send_upload() {
    if (const wire::FromLauncher* const message = dispatcher_.is_up() ? outbox_.next_upload() : nullptr)
        dispatcher_.send(*message);
    runner_->set_output_paused(outbox_.uploads().is_congested(dispatcher_.is_up()));
    if (!outbox_.release_uploaded()) return;
    report_timer_.set_within({});
    exit_if_done();
}

void Launcher::withdraw(const google::protobuf::RepeatedPtrField<wire::AttemptId>& attempts,
                        std::optional<wire::Ending> if_running) {
    if (attempts.empty()) return;
    std::set<AttemptKey> keys;
    for (const wire::AttemptId& attempt : attempts) keys.insert(key_of(attempt));
    const auto is_named = [&](const AttemptKey& attempt) { return keys.contains(attempt); };
    give_back_if(is_named);
    if (if_running == wire::LAUNCHER_STOPPED) interrupted_ = keys;
    if (if_running) runner_->stop_if(is_named, *if_running);
    if (if_running == wire::CANCELLED) {
        outbox_.cancel_uploads_if(is_named);
        runner_->for_each([&](const Runner::Running& running) {
            if (is_named(running.task.key)) outbox_.uploads().cancel(running.task.key, false);
        });
    }
    if (if_running != wire::LOST) return;
    files_.keep_records_if(is_named);
    for (EndedTask& task : held_.take_if(is_named)) {
        mark_interrupted(task.result, wire::LOST);
        release(std::move(task));
    }
}

void Launcher::give_back_if(const std::function<bool(const AttemptKey&)>& is_unwanted) {
    runner_->recall_if(is_unwanted);
    for (const auto& removed : {input_cache_.remove_if(is_unwanted), backlog_.remove_if(is_unwanted)}) {
        for (const AttemptKey& attempt : removed) outbox_.give_back(attempt);
        if (!removed.empty()) is_report_due_ = true;
    }
}

/// A new task may be the next attempt of a stale one, so all stale tasks must be dead first.
bool Launcher::may_start_tasks() {
    if (!stale_.empty()) {
        bool has_stale_task = false;
        for_each_task(
            [&](const Task& task) { has_stale_task = has_stale_task || stale_.contains(task.key); });
        if (!has_stale_task) stale_.clear();
    }
    return stale_.empty() && !is_paused() && time_.now() < offline_deadline_;
}

void Launcher::advance() {
    for (const AttemptKey& attempt : backlog_.remove_stale(time_.now())) {
        outbox_.give_back(attempt);
        report_timer_.set_within({});
    }
    bool has_started = false;
    const auto can_batch = [&](const Task& task) { return runner_->can_batch(task); };
    const bool may_start = may_start_tasks();
    while (may_start && !backlog_.empty() && runner_->has_room(backlog_.front())) {
        std::deque<Task> tasks = backlog_.pop(time_.now(), options_.resources.slots, can_batch);
        try {
            runner_->start(tasks);
            has_started = true;
        } catch (const Error& error) {
            for (const Task& task : tasks) fail_to_start(task.key, error.what());
        }
    }
    if (has_started) report_timer_.set_within(backlog_.empty() ? start_delay : result_batching_time);
    if (!backlog_.empty()) backlog_timer_.set_within(Backlog::prefetch_window);
    send_requests();
}

void Launcher::update_lent_cores() {
    runner_->lend_cores([this](const AttemptKey& attempt) { return additions_.is_waiting(attempt); });
    advance();
    report_timer_.set_within({});
}

void Launcher::send_requests() {
    send_upload();
    if (!dispatcher_.is_up()) return;
    if (auto check = input_cache_.next_check()) {
        wire::FromLauncher message;
        *message.mutable_cache_check() = std::move(*check);
        dispatcher_.send(message);
    }
    if (auto addition = additions_.next_request()) {
        wire::FromLauncher message;
        *message.mutable_addition() = std::move(*addition);
        dispatcher_.send(message);
    }
    if (auto request = input_cache_.next_request()) {
        wire::FromLauncher message;
        *message.mutable_piece_request() = std::move(*request);
        dispatcher_.send(message);
    }
}

void Launcher::finish(wire::Result result, const Task& task, PendingOutputs outputs) {
    const auto now = time_.now();
    const bool was_drained = interrupted_.erase(task.key) > 0 && result.ending() == wire::LAUNCHER_STOPPED;
    if (was_drained) {
        result.set_detail("its node was drained");
        result.set_detail_code(wire::NODE_DRAINED);
    }
    if (is_terminated_) attribute_to_termination(result);
    if (result.ending() == wire::LAUNCHER_STOPPED && options_.deadline && !was_drained) {
        if (now >= options_.deadline) result.set_detail("its partition reached its time limit");
        // The task was warned of the partition's end, and would be warned again at once if it came back here.
        Duration warning = task.spec->warning.value_or(Warning{}).before;
        if (options_.is_shared) warning = std::min<Duration>(warning, longest_shared_retirement);
        if (now + warning + 1s >= options_.deadline) is_retiring_ = true;
    }
    backlog_.note_finished(task.size.cores, now);
    const bool would_be_retried = ask_for_more(task, result) || apply_exit_rules(task, result);
    hold({std::move(result), now, std::move(outputs), task.guest, would_be_retried, task.is_expedited});
    advance();
    exit_if_done();
}

void Launcher::hold(EndedTask task) {
    const HoldingTimes times =
        holding_times(task.result, {.is_in_allocation = options_.is_in_allocation,
                                    .is_warned_of_end = options_.is_warned_of_end,
                                    .has_other_tasks = !runner_->is_idle() || !backlog_.empty()});
    if (is_leaving_ || (times.result == Duration{} && task.ended >= paused_until_))
        return release(std::move(task));
    held_.add(std::move(task), times);
    release_due({});
}

/// Releases the results that were due at that time, and the slots that are due now.
void Launcher::release_due(Clock::time_point time) {
    const auto now = time_.now();
    if (now < paused_until_) return;
    for (EndedTask& task : held_.take_due(time)) release(std::move(task));
    for (wire::Result& ending : held_.take_free_slots(now)) {
        schedule_report(false, !is_success(ending));
        free_slots_.push_back(std::move(ending));
    }
    if (const auto due = held_.next_due()) holding_timer_.set_within(*due - now);
    exit_if_done();
}

void Launcher::release(EndedTask task) {
    // By now the task may have run elsewhere, and added its output there.
    if (time_.now() >= offline_deadline_ && !task.outputs.empty()) mark_interrupted(task.result, wire::LOST);
    schedule_report(task.is_expedited, !is_success(task.result));
    files_.add(std::move(task));
    if (outbox_.has_uploading_results()) upload_timer_.set_within({});
}

void Launcher::schedule_report(bool is_urgent, bool is_failure) {
    if (is_urgent || !backlog_.outlasts_round_trip(time_.now(), round_trip_)) {
        report_timer_.set_within({});  // The timer fires after the other results that are ready.
    } else {
        report_timer_.set_within(is_failure ? update_delay : result_batching_time);
    }
}

bool Launcher::is_idle() const {
    return runner_->is_idle() && held_.empty() && files_.pending().empty();
}

void Launcher::exit_if_done() {
    if (!is_idle()) return;
    if (failure_) machine_.exit();
    if (is_retiring_ && !outbox_.has_uploading_results()) leave("its partition's time is nearly up");
}

void Launcher::fail_to_start(const AttemptKey& attempt, const std::string& cause) {
    wire::Result result;
    set_id(*result.mutable_attempt(), attempt);
    result.set_ending(wire::COULD_NOT_START);
    result.set_detail(cause);
    hold({.result = std::move(result), .ended = time_.now(), .is_expedited = true});
}

void Launcher::report() {
    is_report_due_ = true;
    if (!dispatcher_.is_up() || awaits_acknowledgement_ || has_said_goodbye_) return;
    const auto now = time_.now();
    wire::FromLauncher message;
    wire::Report& report = *message.mutable_report();
    report.set_sequence(++sequence_);
    report.set_prefetch(backlog_.prefetch(now));
    report.set_leaving(is_leaving_);
    report.set_is_paused(is_paused());
    for (wire::Result& ending : std::exchange(free_slots_, {})) *report.add_ended() = std::move(ending);
    has_said_goodbye_ = is_leaving_ && is_idle() && outbox_.empty();
    report.set_goodbye(has_said_goodbye_);
    runner_->for_each([&](Runner::Running& running) {
        if (running.allotment.is_lent) set_id(*report.add_lending(), running.task.key);
        if (std::exchange(running.is_start_reported, true)) return;
        wire::Start& start = *report.add_starts();
        set_id(*start.mutable_attempt(), running.task.key);
        start.set_age_us(std::chrono::floor<Duration>(now - running.started).count());
        for (const int device : running.allotment.devices) start.add_devices(device);
    });
    is_report_due_ = !outbox_.fill(report, now);
    dispatcher_.send(message);
    awaits_acknowledgement_ = true;
    reported_at_ = now;
    report_timer_.cancel();
}

void Launcher::send_heartbeat() {
    heartbeat_timer_.set(heartbeat_);
    report();
    send_upload();
    const Duration timeout = options_.start_timeout.value_or(options_.idle_timeout);
    if (!dispatcher_.is_up() && is_idle() && dispatcher_.silence() > timeout) {
        give_up(fmt::format("no dispatcher has answered for {}", format_duration(timeout)));
    }
}

void Launcher::pause() {
    paused_until_ = time_.now() + pause_time;
    pause_timer_.set(pause_time);
    give_back_if(any_task);
    report();
}

void Launcher::terminate() {
    is_terminated_ = true;
    leave("it was told to");
}

bool Launcher::may_have_claims() const {
    const bool has_retired = has_said_goodbye_ && !awaits_acknowledgement_ && dispatcher_.is_up();
    return has_been_welcomed_ && !has_retired && (dispatcher_.is_up() || !is_idle() || !outbox_.empty());
}

void Launcher::leave(const std::string& cause) {
    if (std::exchange(is_leaving_, true)) return;
    log::info("leaving: {}", cause);
    // If the launcher exits by its own choice, its allocation is intact, unless there has been a warning.
    is_terminated_ = is_terminated_ || time_.now() < paused_until_;
    for (EndedTask& task : held_.take_if(any_task)) {
        if (is_terminated_) attribute_to_termination(task.result);
        release(std::move(task));
    }
    give_back_if(any_task);
    runner_->stop_if(any_task, wire::LAUNCHER_STOPPED);
    if (!dispatcher_.is_up() && is_idle() && outbox_.empty()) machine_.exit();
    exit_timer_.set(kill_grace_ + delivery_timeout);
    report();
}

void Launcher::give_up(const std::string& cause) {
    failure_ = cause;
    leave(cause);
    exit_if_done();
}

}  // namespace htcgrid::node
