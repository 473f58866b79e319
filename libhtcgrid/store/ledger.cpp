#include "libhtcgrid/store/ledger.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "schemas/accounting.sql.hpp"
#include "schemas/credentials.sql.hpp"
#include "schemas/ledger.sql.hpp"
#include "schemas/mail.sql.hpp"

namespace htcgrid::store {
namespace {

/// This bounds the memory needed to change a job in which every task has a span of its own.
constexpr int spans_per_batch = 10'000;

TaskSpan read_span(db::Row& row) {
    TaskSpan span;
    TaskLifecycle& lifecycle = span.lifecycle;
    row.read(span.job, span.indices.first, span.indices.last, span.indices.step, lifecycle.state,
             lifecycle.reason, lifecycle.attempts, lifecycle.failures, lifecycle.losses,
             lifecycle.interruptions, lifecycle.retries, lifecycle.group);
    return span;
}

JobRow read_job(db::Row& row) {
    JobRow job;
    row.read(job.id, job.owner);
    read_counts(row, job.counts);
    row.read(job.claimed, job.has_retries, job.budgets.losses, job.max_failures, job.max_running,
             job.has_details, job.has_edges, job.has_dependents, job.runs, job.run_time, job.last_own_index,
             job.has_credentials, job.has_additions, job.has_task_groups, job.has_child_jobs,
             job.active_children, job.final_index, job.result, job.parent_job, job.parent_index, job.queue,
             job.priority, job.turn, job.openness);
    if (const bool runs_once = row.next<bool>(); runs_once) job.budgets = {0, 0};
    row.read(job.has_parameters, job.has_revisions, job.has_mail);
    job.announced = job.state();
    job.gate = gate_from_parent(job.state());
    job.is_final_gate_open = job.has_only_final_task_left();
    job.has_reported_end = job.has_ended_record = has_ended(job.state());
    return job;
}

/// Whether `write_jobs` would leave a row that this transaction has inserted as it is.
bool is_as_inserted(const JobRow& job) {
    return job.counts.ready == job.inserted_as_ready && job.counts.total() == job.counts.ready &&
           job.counts.ready > 0 && job.claimed == 0 && !job.has_edges && !job.has_dependents &&
           job.openness == Openness::closed;
}

template <class T>
void sort_and_dedupe(std::vector<T>& values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

auto index_column(const std::vector<TaskSpan>& spans, TaskIndex IndexRange::* member) {
    return db::column(spans, [&](const TaskSpan& span) { return span.indices.*member; });
}

template <class T>
auto lifecycle_column(const std::vector<TaskSpan>& spans, T TaskLifecycle::* member) {
    return db::column(spans, [&](const TaskSpan& span) { return span.lifecycle.*member; });
}

}  // namespace

void read_counts(db::Row& row, TaskCounts& counts) {
    row.read(counts.held, counts.waiting, counts.ready, counts.running, counts.done, counts.failed,
             counts.cancelled);
}

void Ledger::request_lock_with(const sql::Query& query, std::vector<JobId> jobs) {
    sort_and_dedupe(jobs);
    std::erase_if(jobs, [&](JobId job) { return jobs_.contains(job) || requested_locks_.contains(job); });
    if (jobs.empty()) return;
    const auto adopt_all = [this](const db::Rows& rows) {
        for (db::Row row : rows) adopt(read_job(row));
        requested_locks_.clear();
    };
    connection_.send_for(adopt_all, query, db::column(jobs));
    requested_locks_.insert(jobs.begin(), jobs.end());
}

void Ledger::request_lock(std::vector<JobId> jobs) {
    request_lock_with(sql::lock_jobs, std::move(jobs));
}

void Ledger::lock(std::vector<JobId> jobs) {
    request_lock(std::move(jobs));
    connection_.wait();
}

void Ledger::lock_if_free(std::vector<JobId> jobs) {
    request_lock_with(sql::lock_free_jobs, std::move(jobs));
    connection_.wait();
}

void Ledger::adopt(JobRow job) {
    const JobId id = job.id;
    jobs_.emplace(id, std::move(job));
}

const JobRow* Ledger::find(JobId job) const {
    const auto found = jobs_.find(job);
    return found == jobs_.end() ? nullptr : &found->second;
}

JobRow& Ledger::edit(JobId job) {
    JobRow& row = jobs_.at(job);
    row.is_dirty = true;
    return row;
}

void Ledger::count(JobRow& job, const TaskSpan& span, Gate gate_before) {
    const TaskState state = span.lifecycle.state;
    count_in(job.counts, state) += size_of(span.indices);
    job.has_visible_change = true;
    if (state == TaskState::failed) job.has_new_failures = true;
    if (state == TaskState::failed && job.last_own_index && !job.new_fault) {
        const Stage stage = stage_at(span.indices.first, *job.last_own_index);
        if (stage != Stage::run || span.lifecycle.reason != Reason::exit) job.new_fault = stage;
    }
    if (job.has_dependents && gate_from_parent(state) != gate_before) {
        gate_changes_.push_back({span.job, span.indices, gate_from_parent(state)});
    }
    if (state == TaskState::ready) hint_.work = true;
    if (job.has_task_groups && state == TaskState::ready)
        task_group_changes_[{span.job, span.lifecycle.group}].live += size_of(span.indices);
    moves_.push_back(span);
}

void Ledger::add(const TaskSpan& span) {
    count(edit(span.job), span, Gate::closed);
    spans_.push_back(span);
    if (std::ssize(spans_) >= spans_per_batch) write_spans();
}

void Ledger::put(TaskState from, const TaskSpan& span) {
    spans_.push_back(span);
    const TaskState to = span.lifecycle.state;
    if (to == from) return;
    if (!is_allowed(from, to)) {
        fail(ErrorKind::internal, "task {} cannot go from {} to {}",
             to_string(Target{span.job, span.indices.first}), name_of(from), name_of(to));
    }
    JobRow& job = edit(span.job);
    count_in(job.counts, from) -= size_of(span.indices);
    if (job.has_task_groups && (from == TaskState::ready || from == TaskState::running))
        task_group_changes_[{span.job, span.lifecycle.group}].live -= size_of(span.indices);
    count(job, span, gate_from_parent(from));
}

void Ledger::regroup(const TaskSpan& before, int group) {
    touch(before.job);
    const TaskState state = before.lifecycle.state;
    if (state != TaskState::ready && state != TaskState::running) return;
    task_group_changes_[{before.job, before.lifecycle.group}].live -= size_of(before.indices);
    task_group_changes_[{before.job, group}].live += size_of(before.indices);
    hint_.work = true;
}

void Ledger::start(JobId job, TaskIndex index, int attempt) {
    JobRow& row = edit(job);
    --row.counts.ready;
    ++row.counts.running;
    row.has_visible_change = row.has_new_starts = true;
    starts_.push_back({job, only(index), {.state = TaskState::running, .attempts = attempt}});
}

void Ledger::claim(const TaskGroupId& group) {
    JobRow& row = edit(group.job);
    ++row.claimed;
    row.was_served = true;
    if (!row.has_task_groups) return;
    TaskGroupChange& change = task_group_changes_[group];
    ++change.claimed;
    change.was_served = true;
}

void Ledger::unclaim(const TaskGroupId& group, std::optional<Duration> run_time) {
    const auto count_end = [&](auto& totals) {
        --totals.claimed;
        if (!run_time) return;
        ++totals.runs;
        totals.run_time += std::min(*run_time, Duration::max() - totals.run_time);
    };
    JobRow& row = edit(group.job);
    count_end(row);
    if (row.has_task_groups) count_end(task_group_changes_[group]);
    if (row.max_running || row.has_task_groups) hint_.work = true;
}

void Ledger::count_active_child(const TaskGroupId& group, int change) {
    JobRow& row = edit(group.job);
    row.active_children += change;
    hint_.work = true;
    if (row.has_task_groups) task_group_changes_[group].active_children += change;
}

bool Ledger::take_unwritten(JobId job, std::vector<TaskSpan>& taken) {
    const JobRow& row = jobs_.at(job);
    if (row.has_task_groups || !row.has_visible_change) return false;
    const auto is_ready = [&](const TaskSpan& span) {
        return span.job == job && span.lifecycle.state == TaskState::ready;
    };
    std::int64_t unwritten = 0;
    for (const TaskSpan& span : spans_) unwritten += is_ready(span) ? size_of(span.indices) : 0;
    if (unwritten != row.counts.ready + row.counts.running - row.claimed) return false;
    std::ranges::copy_if(spans_, std::back_inserter(taken), is_ready);
    std::erase_if(spans_, is_ready);
    return true;
}

std::map<TaskGroupId, std::vector<TaskSpan>> Ledger::take_ready(std::map<TaskGroupId, int> wanted) {
    std::vector<TaskSpan> spans;
    std::map<TaskGroupId, int> stored = wanted;
    std::erase_if(stored, [&](const auto& entry) { return take_unwritten(entry.first.job, spans); });
    if (!stored.empty()) {
        if (std::ranges::count(spans_, TaskState::ready,
                               [](const TaskSpan& span) { return span.lifecycle.state; }) > 0)
            write_spans();
        const auto groups = std::views::keys(stored);
        for (db::Row row : connection_.run(sql::take_ready_spans, db::column(groups, &TaskGroupId::job),
                                           db::column(groups, &TaskGroupId::number),
                                           db::column(std::views::values(stored)))) {
            spans.push_back(read_span(row));
        }
    }
    std::ranges::sort(spans, {},
                      [](const TaskSpan& span) { return std::pair{span.job, span.indices.first}; });
    std::map<TaskGroupId, std::vector<TaskSpan>> taken;
    for (TaskSpan& span : spans) {
        auto& [group, left] = *wanted.find({span.job, span.lifecycle.group});
        if (left == 0) {
            spans_.push_back(span);
            continue;
        }
        if (size_of(span.indices) > left) {
            const IndexRange all = span.indices;
            spans_.push_back({span.job, {index_at(all, left), all.last, all.step}, span.lifecycle});
            span.indices.last = index_at(all, left - 1);
        }
        left -= static_cast<int>(size_of(span.indices));
        taken[group].push_back(span);
    }
    return taken;
}

std::int64_t Ledger::apply(const Rule& rule, const TaskSpan& span, Gate gate) {
    const TaskLifecycle next = rule(span.lifecycle, gate);
    const bool has_moved = next.group != span.lifecycle.group;
    if (has_moved) regroup(span, next.group);
    put(span.lifecycle.state, {span.job, span.indices, next});
    return next.state != span.lifecycle.state || has_moved ? size_of(span.indices) : 0;
}

std::int64_t Ledger::revise(JobId job, std::initializer_list<TaskState> states, const Rule& rule,
                            std::optional<TaskIndex> spared, const IndexRange& within) {
    const auto put_outside = [&](TaskState state, const TaskSpan& span, const IndexRange& inside) {
        for (const auto& outside : {clip(span.indices, 0, std::int64_t{inside.first} - 1),
                                    clip(span.indices, std::int64_t{inside.last} + 1, highest_index)}) {
            if (outside) put(state, {job, *outside, span.lifecycle});
        }
    };
    std::int64_t changed = 0;
    for (const TaskState state : states) {
        TaskCounts counts = jobs_.at(job).counts;
        for (std::int64_t after = std::int64_t{within.first} - 1, left = count_in(counts, state); left > 0;) {
            write_spans();
            const db::Rows rows =
                connection_.run(sql::take_spans_in_state, job, state, after, spans_per_batch, within.last);
            for (db::Row row : rows) {
                const TaskSpan span = read_span(row);
                after = std::max<std::int64_t>(after, span.indices.last);
                left -= size_of(span.indices);
                const auto inside = span.indices.first == spared
                                        ? std::nullopt
                                        : clip(span.indices, within.first, within.last);
                if (!inside) {
                    put(state, span);
                    continue;
                }
                put_outside(state, span, *inside);
                changed += apply(rule, {job, *inside, span.lifecycle}, row.next<Gate>());
            }
            if (rows.size() < spans_per_batch) break;
        }
    }
    return changed;
}

std::vector<std::pair<TaskSpan, Gate>> Ledger::take_around(JobId job, std::span<const TaskIndex> indices) {
    const auto is_wanted = [&](const TaskSpan& span) {
        const auto next = std::ranges::lower_bound(indices, span.indices.first);
        return span.job == job && next != indices.end() && *next <= span.indices.last;
    };
    if (!std::ranges::is_sorted(indices) || std::ranges::any_of(spans_, is_wanted)) write_spans();
    order_events();
    std::vector<std::pair<TaskSpan, Gate>> taken;
    for (db::Row row : connection_.run(sql::take_spans_around, job, db::column(indices))) {
        const TaskSpan span = read_span(row);
        taken.emplace_back(span, row.next<Gate>());
    }
    return taken;
}

std::int64_t Ledger::revise_tasks(JobId job, std::vector<TaskIndex> indices, const Rule& rule) {
    sort_and_dedupe(indices);
    std::int64_t changed = 0;
    for (const auto& [span, gate] : take_around(job, indices)) {
        const auto keep = [&](std::int64_t from, std::int64_t to) {
            if (const auto rest = clip(span.indices, from, to))
                spans_.push_back({job, *rest, span.lifecycle});
        };
        std::int64_t next = span.indices.first;
        for (auto index = std::ranges::lower_bound(indices, span.indices.first);
             index != indices.end() && *index <= span.indices.last; ++index) {
            if (!contains(span.indices, *index)) continue;
            keep(next, *index - 1);
            changed += apply(rule, {job, only(*index), span.lifecycle}, gate);
            next = std::int64_t{*index} + 1;
        }
        keep(next, span.indices.last);
    }
    return changed;
}

std::int64_t Ledger::set_pending_action(JobId job, const IndexRange& indices,
                                        std::optional<PendingAction> pending_action) {
    if (jobs_.at(job).claimed == 0) return 0;
    const auto started =
        connection_.run(sql::set_pending_actions, job, indices.first, indices.last, pending_action)
            .first_column<int>();
    if (started.empty()) return 0;
    hint_.pending_actions = true;
    touch(job);
    // A hold, and so its withdrawal, leaves a running task alone.
    return pending_action > PendingAction::hold ? std::ssize(started) : std::ranges::count(started, 0);
}

/// Fixes the order of the events so far, so that they come before the events of their consequences.
void Ledger::order_events() {
    for (auto* const events : {&starts_, &moves_}) {
        // An event does not show these two, so they must not keep its tasks apart.
        for (TaskSpan& event : *events) event.lifecycle.group = event.lifecycle.retries = 0;
        coalesce(*events, [](const TaskSpan&) { return true; });
        events_.insert(events_.end(), events->begin(), events->end());
        events->clear();
    }
}

void Ledger::write_spans() {
    order_events();
    if (spans_.empty() && events_.empty()) return;
    // A task with parents of its own needs a row of its own, for as long as they can matter.
    coalesce(spans_, [&](const TaskSpan& span) {
        return span.lifecycle.state == TaskState::done || !jobs_.at(span.job).has_edges;
    });
    const std::vector<TaskSpan> events = std::exchange(events_, {});
    connection_.send(
        sql::write_spans, db::column(spans_, &TaskSpan::job), index_column(spans_, &IndexRange::first),
        index_column(spans_, &IndexRange::last), index_column(spans_, &IndexRange::step),
        lifecycle_column(spans_, &TaskLifecycle::state), lifecycle_column(spans_, &TaskLifecycle::reason),
        lifecycle_column(spans_, &TaskLifecycle::attempts),
        lifecycle_column(spans_, &TaskLifecycle::failures), lifecycle_column(spans_, &TaskLifecycle::losses),
        lifecycle_column(spans_, &TaskLifecycle::interruptions),
        lifecycle_column(spans_, &TaskLifecycle::retries), lifecycle_column(spans_, &TaskLifecycle::group),
        db::column(events, &TaskSpan::job), index_column(events, &IndexRange::first),
        index_column(events, &IndexRange::last), index_column(events, &IndexRange::step),
        lifecycle_column(events, &TaskLifecycle::state), lifecycle_column(events, &TaskLifecycle::reason),
        lifecycle_column(events, &TaskLifecycle::attempts));
    spans_.clear();
}

void Ledger::write_task_groups() {
    const auto changes = std::exchange(task_group_changes_, {});
    if (changes.empty()) return;
    const auto id = [&](auto TaskGroupId::* member) { return db::column(std::views::keys(changes), member); };
    const auto sum = [&](auto TaskGroupChange::* member) {
        return db::column(std::views::values(changes), member);
    };
    connection_.send(sql::write_task_groups, id(&TaskGroupId::job), id(&TaskGroupId::number),
                     sum(&TaskGroupChange::live), sum(&TaskGroupChange::claimed),
                     sum(&TaskGroupChange::active_children), sum(&TaskGroupChange::runs),
                     sum(&TaskGroupChange::run_time), sum(&TaskGroupChange::was_served));
}

void Ledger::write_job_records() {
    std::vector<const JobRow*> ended;
    std::vector<JobId> restarted;
    for (auto& [id, job] : jobs_) {
        const bool is_ended = has_ended(job.state());
        if (!job.is_dirty || std::exchange(job.has_ended_record, is_ended) == is_ended) continue;
        is_ended ? ended.push_back(&job) : restarted.push_back(id);
    }
    if (!ended.empty())
        connection_.send(sql::end_job_records, db::column(ended, &JobRow::id),
                         db::column(ended, &JobRow::state));
    if (!restarted.empty()) connection_.send(sql::restart_job_records, db::column(restarted));
}

void Ledger::write_jobs() {
    write_job_records();
    std::vector<JobRow> rows;
    std::vector<JobRow> moved;
    for (auto& [id, job] : jobs_) {
        if (!job.is_dirty) continue;
        const TaskState state = job.state();
        const auto announce = [&](JobRow& row, TaskState next) {
            if (std::exchange(row.announced, next) != next) moved.push_back(row);
        };
        // A brief task may start and end within one transaction.
        if (std::exchange(job.has_new_starts, false)) announce(job, TaskState::running);
        announce(job, state);
        if (job.has_visible_change) hint_.jobs.insert(id);
        if (job.has_visible_change && has_ended(state)) hint_.job_ended = true;
        if (!is_as_inserted(job)) rows.push_back(job);
        job.inserted_as_ready.reset();
        job.is_dirty = job.has_visible_change = job.was_served = false;
    }
    if (rows.empty() && moved.empty()) return;
    has_written_jobs_ = true;
    const auto counts = [&](std::int64_t TaskCounts::* member) {
        return db::column(rows, [&](const JobRow& job) { return job.counts.*member; });
    };
    connection_.send(sql::write_jobs, db::column(rows, &JobRow::id), counts(&TaskCounts::held),
                     counts(&TaskCounts::waiting), counts(&TaskCounts::ready), counts(&TaskCounts::running),
                     counts(&TaskCounts::done), counts(&TaskCounts::failed), counts(&TaskCounts::cancelled),
                     db::column(rows, &JobRow::claimed), db::column(rows, &JobRow::has_dependents),
                     db::column(rows, &JobRow::runs), db::column(rows, &JobRow::run_time),
                     db::column(rows, &JobRow::has_visible_change), db::column(rows, &JobRow::was_served),
                     db::column(rows, [](const JobRow& job) { return has_ended(job.state()); }),
                     db::column(moved, &JobRow::id), db::column(moved, &JobRow::announced),
                     db::column(rows, &JobRow::has_child_jobs), db::column(rows, &JobRow::result),
                     db::column(rows, &JobRow::active_children), db::column(rows, &JobRow::has_edges),
                     db::column(rows, &JobRow::openness));
    std::vector<JobId> to_report;
    for (const JobRow& job : moved) {
        if (job.has_mail && has_ended(job.announced.value_or(TaskState::ready))) to_report.push_back(job.id);
    }
    if (!to_report.empty()) {
        connection_.send(sql::make_mail_due, db::column(to_report));
        hint_.mail = true;
    }
    std::erase_if(moved, [](const JobRow& job) { return !job.has_credentials || !has_ended(job.state()); });
    if (moved.empty()) return;
    connection_.send(sql::end_own_credentials, db::column(moved, &JobRow::id));
    hint_.terminations = true;
}

}  // namespace htcgrid::store
