#include "libhtcgrid/store/status.hpp"

#include <algorithm>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/node_version.hpp"
#include "libhtcgrid/model/sweep.hpp"
#include "libhtcgrid/model/work.hpp"
#include "libhtcgrid/store/claim.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "schemas/output.sql.hpp"
#include "schemas/status.sql.hpp"

namespace htcgrid::store {
namespace {

std::vector<JobStatus> read_jobs(db::Connection& connection, const std::optional<std::string>& owner,
                                 std::span<const JobId> ids) {
    std::vector<JobStatus> jobs;
    for (db::Row row : connection.run(sql::read_jobs, owner, db::column(ids))) {
        JobStatus& job = jobs.emplace_back();

        row.read(job.id);
        read_counts(row, job.counts);
        row.read(job.name, job.owner, job.project, job.priority);
        const Amounts pools = read_request(row, job.resources);
        job.resources.named.merge(pools.as_numbers());
        row.read(job.submitted, job.started, job.ended, job.version, job.stopping, job.key, job.workflow,
                 job.notice, job.mean_run_time, job.part_of, job.has_changed_tasks, job.has_output_files);
        job.counts = with_child_jobs_running(job.counts, row.next<std::int64_t>());
        const auto openness = row.next<Openness>();
        job.open = is_open(openness);
        job.state = job_state(job.counts, row.next<std::optional<int>>(), openness);
        const auto submitter = row.next<std::optional<JobId>>();
        const auto submitter_index = row.next<std::optional<TaskIndex>>();
        if (submitter) job.submitted_by = Target{*submitter, submitter_index};
        if (const auto unit = row.next<std::optional<std::string>>()) {
            JobProgress& progress = job.progress.emplace(JobProgress{*unit});
            row.read(progress.done, progress.total, progress.failed, progress.pace);
        }
    }
    return jobs;
}

TaskStatus& task_at(std::vector<TaskStatus>& tasks, TaskIndex index) {
    return *std::ranges::lower_bound(tasks, index, {}, &TaskStatus::index);
}

/// The tasks must already have their histories.
void add_work(db::Connection& connection, JobId job, std::vector<TaskStatus>& tasks) {
    std::vector<TaskIndex> indices;
    std::ranges::transform(tasks, std::back_inserter(indices), &TaskStatus::index);
    std::map<std::pair<TaskIndex, int>, int> groups;
    for (db::Row row : connection.run(sql::read_groups_of_attempts, job, db::column(indices))) {
        std::pair<TaskIndex, int> attempt;
        row.read(attempt.first, attempt.second);
        row.read(groups[attempt]);
    }
    TaskReader reader{connection, job};
    for (const StoredTask& stored : reader.read(indices)) {
        const auto work_in = [&](int group) {
            return work_of_task(*stored.shared, stored.own, stored.values, reader.revision_of(group));
        };
        TaskStatus& task = task_at(tasks, stored.values.index);
        task.work = work_in(stored.group);
        for (Attempt& attempt : task.history) attempt.work = work_in(groups[{task.index, attempt.number}]);
    }
}

/// The tasks must already have their lines and histories.
void add_versions(db::Connection& connection, JobId job, std::vector<TaskStatus>& tasks) {
    std::vector<TaskIndex> named;
    for (const TaskStatus& task : tasks) {
        if (task.line) named.push_back(task.index);
    }
    if (named.empty()) return;
    for (db::Row row : connection.run(sql::read_node_versions, job, db::column(named))) {
        TaskStatus& task = task_at(tasks, row.next<TaskIndex>());
        task.version = executed_version(row.next<std::string>(), task.history);
    }
}

void add_child_jobs(db::Connection& connection, JobId job, std::vector<TaskStatus>& tasks) {
    std::vector<TaskIndex> indices;
    for (const TaskStatus& task : tasks) {
        if (std::ranges::any_of(task.history, &Attempt::submits_child_job)) indices.push_back(task.index);
    }
    if (indices.empty()) return;
    for (db::Row row : connection.run(sql::read_child_jobs_of_tasks, job, db::column(indices))) {
        TaskStatus& task = task_at(tasks, row.next<TaskIndex>());
        row.read(task.child_job);
    }
}

/// Like `read_spans`, but with the states that users are shown.
std::vector<TaskSpan> read_shown_spans(db::Connection& connection, JobId job, TaskIndex from,
                                       std::span<const TaskState> states, int limit) {
    const std::vector<TaskSpan> running = read_spans_in_child_jobs(connection, job, from);
    std::vector<TaskSpan> spans =
        read_spans(connection, job, from, states, limit + static_cast<int>(running.size()));
    if (running.empty()) return spans;
    const auto first_index = [](const TaskSpan& span) { return span.indices.first; };
    std::erase_if(spans, [&](const TaskSpan& span) {
        return std::ranges::binary_search(running, span.indices.first, {}, first_index);
    });
    if (std::ranges::count(states, TaskState::running) > 0)
        spans.insert(spans.end(), running.begin(), running.end());
    std::ranges::sort(spans, {}, first_index);
    if (std::ssize(spans) > limit) spans.resize(limit);
    return spans;
}

}  // namespace

void add_history(db::Connection& connection, JobId job, std::vector<TaskStatus>& tasks) {
    for (db::Row row : connection.run(sql::read_attempts, job, db::column(tasks, &TaskStatus::index))) {
        TaskStatus& task = task_at(tasks, row.next<TaskIndex>());
        Attempt& attempt = task.history.emplace_back(read_attempt(row));
        row.read(attempt.submits_child_job, attempt.version, attempt.stderr_path, attempt.detail_code,
                 attempt.detail_path);
        if (has_ended(task.state)) {
            task.exit_code = attempt.exit_code;
            task.signal = attempt.signal;
        }
    }
}

void add_lines(db::Connection& connection, JobId job, std::vector<TaskStatus>& tasks) {
    for (db::Row row : connection.run(sql::read_task_names, job, db::column(tasks, &TaskStatus::index))) {
        TaskStatus& task = task_at(tasks, row.next<TaskIndex>());
        row.read(task.line);
    }
    for (db::Row row : connection.run(sql::read_task_values, job, db::column(tasks, &TaskStatus::index))) {
        TaskStatus& task = task_at(tasks, row.next<TaskIndex>());
        const auto names = row.next<std::string_view>();
        task.parameters = pair_up(names, row.next<std::string_view>());
        task.line = describe_values(task.parameters);
    }
}

void check_own_job_with_next(db::Connection& connection, const std::string& owner, JobId job) {
    const auto check = [job](const db::Rows& rows) {
        if (rows.empty()) fail_no_such({job});
    };
    connection.send_for(check, sql::find_own_job, job, owner);
}

void check_own_job(db::Connection& connection, const std::string& owner, JobId job) {
    check_own_job_with_next(connection, owner, job);
    connection.wait();
}

std::vector<JobStatus> job_statuses(db::Connection& connection, const std::optional<std::string>& owner,
                                    std::span<const JobId> jobs) {
    std::vector<JobStatus> found = read_jobs(connection, owner, jobs);
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        if (i == found.size() || found[i].id != jobs[i]) fail_no_such({jobs[i]});
    }
    return found;
}

JobStatus job_status(db::Connection& connection, const std::string& owner, JobId job) {
    return job_statuses(connection, owner, {&job, 1}).front();
}

JobStatus job_status_with_work(db::Connection& connection, const std::string& owner, JobId job) {
    JobStatus status;
    connection.read_consistently([&] {
        status = job_status(connection, owner, job);
        const int group = connection.run(sql::read_shown_group, job).front().next<int>();
        status.work =
            work_of_job(read_shared_spec(connection, {job}), TaskReader{connection, job}.revision_of(group));
    });
    return status;
}

std::vector<JobStatus> list_jobs(db::Connection& connection, const std::optional<std::string>& owner,
                                 const JobQuery& query) {
    if (!owner) {
        const sql::Query& listing =
            query.unfinished ? sql::list_unfinished_jobs_of_all_users : sql::list_jobs_of_all_users;
        return read_jobs(connection, owner,
                         connection.run(listing, query.before, query.limit).first_column<JobId>());
    }
    const sql::Query& listing = query.unfinished ? sql::list_unfinished_jobs : sql::list_jobs;
    return read_jobs(connection, owner,
                     connection.run(listing, owner, query.before, query.limit).first_column<JobId>());
}

std::vector<JobStatus> search_jobs(db::Connection& connection, const std::string& owner, JobQuery query,
                                   const JobFilter& filter) {
    std::optional<bool> is_ended;
    if (filter.state || query.unfinished)
        is_ended = !query.unfinished && has_ended(filter.state.value_or(TaskState{}));
    // A job's state is derived from its row and is not stored, so more rows are read than are wanted.
    const int batch = filter.state ? std::max(query.limit, 200) : query.limit;
    std::vector<JobStatus> found;
    for (;;) {
        const auto ids = connection
                             .run(sql::search_jobs, owner, query.before, batch, printable(filter.name),
                                  filter.since, filter.until, is_ended)
                             .first_column<JobId>();
        for (JobStatus& job : read_jobs(connection, owner, ids)) {
            if (job.state == filter.state.value_or(job.state)) found.push_back(std::move(job));
            if (std::ssize(found) == query.limit) return found;
        }
        if (std::ssize(ids) < batch) return found;
        query.before = ids.back();
    }
}

std::vector<TaskSpan> read_spans_in_child_jobs(db::Connection& connection, JobId job, TaskIndex from) {
    std::vector<TaskSpan> spans;
    for (db::Row row : connection.run(sql::list_tasks_in_child_jobs, job, from)) {
        const auto index = row.next<TaskIndex>();
        spans.push_back({job, only(index), {.state = TaskState::running, .attempts = row.next<int>()}});
    }
    return spans;
}

std::vector<TaskSpan> read_spans(db::Connection& connection, JobId job, TaskIndex from,
                                 std::span<const TaskState> states, int limit) {
    std::vector<TaskSpan> spans;
    for (db::Row row : connection.run(sql::read_spans, job, from, db::column(states), limit)) {
        TaskSpan& span = spans.emplace_back(TaskSpan{.job = job});
        row.read(span.indices.first, span.indices.last, span.indices.step, span.lifecycle.state,
                 span.lifecycle.reason, span.lifecycle.attempts);
        span.indices = clip(span.indices, from, highest_index).value_or(span.indices);
    }
    return spans;
}

TaskState task_state(db::Connection& connection, JobId job, TaskIndex index) {
    const auto spans = read_spans(connection, job, index, every_state, 1);
    if (spans.empty() || spans.front().indices.first != index) fail_no_such({job, index});
    return spans.front().lifecycle.state;
}

TaskPage read_bare_tasks(db::Connection& connection, JobId job, const TaskQuery& query) {
    const auto states = query.state ? std::span{&*query.state, 1} : std::span<const TaskState>{every_state};
    TaskPage page;
    for (const auto& [owning_job, indices, lifecycle] :
         read_shown_spans(connection, job, query.from, states, query.limit + 1)) {
        for (std::int64_t i = 0; i < size_of(indices) && !page.next; ++i) {
            if (std::ssize(page.tasks) == query.limit) {
                page.next = index_at(indices, i);
            } else {
                page.tasks.push_back({.index = index_at(indices, i),
                                      .state = lifecycle.state,
                                      .reason = lifecycle.reason,
                                      .attempts = lifecycle.attempts});
            }
        }
    }
    return page;
}

TaskPage read_tasks(db::Connection& connection, JobId job, const TaskQuery& query) {
    TaskPage page = read_bare_tasks(connection, job, query);
    add_history(connection, job, page.tasks);
    add_lines(connection, job, page.tasks);
    add_versions(connection, job, page.tasks);
    if (query.with_work) add_work(connection, job, page.tasks);
    add_child_jobs(connection, job, page.tasks);
    for (db::Row row : connection.run(sql::read_overflows, job, db::column(page.tasks, &TaskStatus::index),
                                      db::column(page.tasks, &TaskStatus::attempts))) {
        TaskStatus& task = page.tasks.at(row.next<std::size_t>() - 1);
        // Output that has been purged has no path, and is left out.
        if (Overflow overflow = read_overflow(row); !overflow.path.empty())
            task.overflow.push_back(std::move(overflow));
    }
    return page;
}

TaskPage task_page(db::Connection& connection, const std::string& owner, JobId job, const TaskQuery& query) {
    TaskPage page;
    connection.read_consistently([&] {
        check_own_job(connection, owner, job);
        page = read_tasks(connection, job, query);
    });
    return page;
}

Attempt read_attempt(db::Row& row) {
    Attempt attempt;
    row.read(attempt.number, attempt.host, attempt.started, attempt.ended, attempt.reason, attempt.exit_code,
             attempt.signal, attempt.cpu_time, attempt.peak_memory, attempt.detail, attempt.site);
    return attempt;
}

api::Event read_event(db::Row& row) {
    api::Event event;
    std::optional<TaskIndex> first;
    std::optional<TaskIndex> last;
    std::optional<TaskIndex> step;
    row.read(event.seq, event.at, first, last, step, event.state, event.reason, event.attempt);
    if (first && last && step) event.tasks = IndexRange{*first, *last, *step};
    return event;
}

std::vector<JobId> parents_of_job(db::Connection& connection, const std::string& owner, JobId job) {
    check_own_job(connection, owner, job);
    return connection.run(sql::read_parents_of_job, job).first_column<JobId>();
}

std::vector<api::Event> job_events(db::Connection& connection, const std::string& owner, JobId job,
                                   std::int64_t after, int limit) {
    std::vector<api::Event> events;
    check_own_job(connection, owner, job);
    for (db::Row row : connection.run(sql::read_events, job, after, limit)) events.push_back(read_event(row));
    return events;
}

}  // namespace htcgrid::store
