#include "server/store/job_follower.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/resume.sql.hpp"
#include "schemas/status.sql.hpp"
#include "schemas/summary.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr int failures_per_update = 5000;
constexpr std::int64_t bytes_of_errors = 4 * kibibyte;
/// With more new failures than this, it takes less memory to start over from the table.
constexpr std::size_t most_new_failures = 100'000;

std::int64_t last_event_of(db::Connection& connection, JobId job) {
    return connection.run(sql::read_last_event, job).front().next<std::int64_t>();
}

/// Visits the events of tasks that come after `last_event`, and moves that on.
void for_each_new_event(db::Connection& connection, JobId job, std::int64_t& last_event,
                        const std::function<void(const api::Event&, const IndexRange&)>& visit) {
    for (bool has_more = true; has_more;) {
        const db::Rows rows = connection.run(sql::read_events, job, last_event, limits::page_rows);
        for (db::Row row : rows) {
            const api::Event event = read_event(row);
            last_event = event.seq;
            if (event.tasks) visit(event, *event.tasks);
        }
        has_more = std::ssize(rows) == limits::page_rows;
    }
}

std::vector<std::string> read_names(db::Connection& connection, JobId job,
                                    std::span<const TaskIndex> indices) {
    std::vector<std::string> names;
    names.reserve(indices.size());
    while (!indices.empty()) {
        std::vector<TaskStatus> page;
        for (const TaskIndex index : indices.first(std::min<std::size_t>(indices.size(), limits::page_rows)))
            page.push_back({.index = index});
        indices = indices.subspan(page.size());
        add_lines(connection, job, page);
        for (const TaskStatus& task : page)
            names.push_back(task.line.value_or(fmt::format("task {}", task.index)));
    }
    return names;
}

/// A final task has no edges of its own in the table. This gives it one from each task that has no child.
void add_edges_to_final_task(std::vector<Edge>& edges, TaskIndex tasks, TaskIndex final_position) {
    std::vector<bool> has_child(tasks);
    for (const Edge& edge : edges) has_child[edge.parent] = true;
    for (TaskIndex position = 0; position < tasks; ++position) {
        if (!has_child[position] && position != final_position) edges.push_back({position, final_position});
    }
}

}  // namespace

GroupedGraph GraphFollower::read(db::Connection& connection, const JobStatus& job) {
    if (tasks_ != job.counts.total()) read_all_tasks(connection, job);
    if (indices_.empty()) return {};
    for_each_new_event(
        connection, job.id, last_event_,
        [&](const api::Event& event, const IndexRange& tasks) { set_states(states_, tasks, event.state); });
    const std::vector<TaskSpan> in_child_jobs = read_spans_in_child_jobs(connection, job.id, 0);
    if (in_child_jobs.empty()) return grouping_.with_states(indices_, states_);
    std::vector<TaskState> shown = states_;
    for (const TaskSpan& span : in_child_jobs) set_states(shown, span.indices, span.lifecycle.state);
    return grouping_.with_states(indices_, shown);
}

void GraphFollower::read_all_tasks(db::Connection& connection, const JobStatus& job) {
    *this = {};
    tasks_ = job.counts.total();
    bool has_edges = false;
    std::optional<TaskIndex> final_index;
    connection.run(sql::read_final_task, job.id).front().read(has_edges, final_index);
    if (!has_edges) return;
    const db::Rows edge_rows = connection.run(sql::read_edges_within_job, job.id);
    if (edge_rows.empty() && !job.workflow) return;
    last_event_ = last_event_of(connection, job.id);
    for (const TaskSpan& span : read_spans(connection, job.id, 0, every_state, highest_index)) {
        for (std::int64_t at = 0; at < size_of(span.indices); ++at)
            indices_.push_back(index_at(span.indices, at));
        states_.resize(indices_.size(), span.lifecycle.state);
    }
    const auto position_of = [&](TaskIndex index) {
        return static_cast<TaskIndex>(std::ranges::lower_bound(indices_, index) - indices_.begin());
    };
    std::vector<Edge> edges;
    for (db::Row row : edge_rows) {
        const TaskIndex parent = position_of(row.next<TaskIndex>());
        edges.push_back({parent, position_of(row.next<TaskIndex>())});
    }
    if (final_index)
        add_edges_to_final_task(edges, static_cast<TaskIndex>(indices_.size()), position_of(*final_index));
    grouping_ = GraphGrouping{read_names(connection, job.id, indices_), edges};
}

void GraphFollower::set_states(std::vector<TaskState>& states, const IndexRange& range,
                               TaskState state) const {
    for (auto index = std::ranges::lower_bound(indices_, range.first);
         index != indices_.end() && *index <= range.last; ++index) {
        if (contains(range, *index)) states[index - indices_.begin()] = state;
    }
}

void FailureFollower::update(db::Connection& connection, const JobStatus& job,
                             const ErrorFileReader& read_error_file) {
    if (last_event_ && job.counts.failed > 0) note_new_failures(connection, job.id);
    // We know of more failures than there are only if a task that we have counted has been retried.
    const std::int64_t known = groups_.size() + std::ssize(new_failures_);
    const bool is_outdated = unread_from_ ? known > job.counts.failed : known != job.counts.failed;
    if (!last_event_ || is_outdated || job.counts.failed == 0) {
        *this = {};
        last_event_ = last_event_of(connection, job.id);
    }
    std::vector<TaskStatus> tasks = take_some_tasks(connection, job.id);
    if (tasks.empty()) return;
    add_history(connection, job.id, tasks);
    add_lines(connection, job.id, tasks);
    const std::vector<std::string> errors = read_ends_of_errors(connection, job.id, tasks, bytes_of_errors);
    for (std::size_t at = 0; const TaskStatus& task : tasks) {
        const Attempt last = task.history.empty() ? Attempt{} : task.history.back();
        const std::string& captured = errors[at++];
        // What a task had printed when it was stopped from outside says nothing of the cause.
        const bool has_ended_itself = task.reason == Reason::exit || task.reason == Reason::signal;
        std::string message;
        if (has_ended_itself)
            message =
                failure_message_in(captured.empty() ? read_error_file(last, bytes_of_errors) : captured);
        groups_.add(task, message.empty() ? last.detail : message);
    }
}

void FailureFollower::note_new_failures(db::Connection& connection, JobId job) {
    std::int64_t last_event = last_event_.value_or(0);
    for_each_new_event(connection, job, last_event, [&](const api::Event& event, const IndexRange& tasks) {
        if (event.state != TaskState::failed) return;
        for (std::int64_t at = 0; at < size_of(tasks) && new_failures_.size() < most_new_failures; ++at) {
            const TaskIndex index = index_at(tasks, at);
            if (unread_from_ && index >= *unread_from_) return;
            new_failures_.push_back({.index = index,
                                     .state = event.state,
                                     .reason = event.reason,
                                     .attempts = event.attempt.value_or(0)});
        }
    });
    last_event_ = last_event;
}

/// The tasks have only their indices, states, reasons and numbers of attempts, and are in the order of their
/// indices.
std::vector<TaskStatus> FailureFollower::take_some_tasks(db::Connection& connection, JobId job) {
    std::vector<TaskStatus> tasks;
    if (unread_from_) {
        TaskPage page = read_bare_tasks(
            connection, job,
            {.from = *unread_from_, .limit = failures_per_update, .state = TaskState::failed});
        unread_from_ = page.next;
        return std::move(page.tasks);
    }
    while (!new_failures_.empty() && std::ssize(tasks) < failures_per_update) {
        tasks.push_back(std::move(new_failures_.front()));
        new_failures_.pop_front();
    }
    std::ranges::sort(tasks, {}, &TaskStatus::index);
    return tasks;
}

}  // namespace htcgrid::store
