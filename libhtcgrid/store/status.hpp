// Reads the status of jobs and tasks. Another user's job is treated as if it did not exist.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <htcgrid/client.hpp>

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/spans.hpp"

namespace htcgrid::store {

/// Throws unless the owner has such a job. This is much quicker than reading the job's status.
void check_own_job(db::Connection& connection, const std::string& owner, JobId job);
/// Like `check_own_job`, but it is the next statement that throws, before it returns any rows.
void check_own_job_with_next(db::Connection& connection, const std::string& owner, JobId job);

/// Returns the jobs in the order asked. Throws if one is missing. Without an owner, they may be anybody's.
[[nodiscard]] std::vector<JobStatus> job_statuses(db::Connection& connection,
                                                  const std::optional<std::string>& owner,
                                                  std::span<const JobId> jobs);
[[nodiscard]] JobStatus job_status(db::Connection& connection, const std::string& owner, JobId job);
[[nodiscard]] JobStatus job_status_with_work(db::Connection& connection, const std::string& owner, JobId job);

struct JobQuery {
    JobId before{std::numeric_limits<std::int64_t>::max()};
    int limit = 20;
    bool unfinished = false;
};

/// Returns the jobs newest first. Without an owner it lists everybody's.
[[nodiscard]] std::vector<JobStatus> list_jobs(db::Connection& connection,
                                               const std::optional<std::string>& owner,
                                               const JobQuery& query);

struct JobFilter {
    std::string name{};  ///< A part of the name, in any letter case.
    std::optional<TaskState> state{};
    std::optional<Timestamp> since{};
    std::optional<Timestamp> until{};
};

/// Like `list_jobs`, but it returns only the jobs that match, and none that is listed under another job.
[[nodiscard]] std::vector<JobStatus> search_jobs(db::Connection& connection, const std::string& owner,
                                                 JobQuery query, const JobFilter& filter);

[[nodiscard]] TaskPage task_page(db::Connection& connection, const std::string& owner, JobId job,
                                 const TaskQuery& query);

[[nodiscard]] std::vector<api::Event> job_events(db::Connection& connection, const std::string& owner,
                                                 JobId job, std::int64_t after, int limit);

/// Returns the jobs that this one waits for or has waited for, without its child jobs and those that are
/// purged.
[[nodiscard]] std::vector<JobId> parents_of_job(db::Connection& connection, const std::string& owner,
                                                JobId job);

// The functions below are for the rest of the store. They check no owner, and belong inside a transaction.

/// Returns the first spans in those states, clipped to begin at `from` or later.
[[nodiscard]] std::vector<TaskSpan> read_spans(db::Connection& connection, JobId job, TaskIndex from,
                                               std::span<const TaskState> states, int limit);
/// Returns the tasks whose work a child job is doing, as running. They are stored as waiting.
[[nodiscard]] std::vector<TaskSpan> read_spans_in_child_jobs(db::Connection& connection, JobId job,
                                                             TaskIndex from);
/// The tasks have only their indices, states, reasons and numbers of attempts.
[[nodiscard]] TaskPage read_bare_tasks(db::Connection& connection, JobId job, const TaskQuery& query);
// These two take tasks in the order of their indices.
void add_history(db::Connection& connection, JobId job, std::vector<TaskStatus>& tasks);
void add_lines(db::Connection& connection, JobId job, std::vector<TaskStatus>& tasks);
[[nodiscard]] TaskPage read_tasks(db::Connection& connection, JobId job, const TaskQuery& query);
[[nodiscard]] Attempt read_attempt(db::Row& row);
[[nodiscard]] api::Event read_event(db::Row& row);
/// Throws if there is no such task.
[[nodiscard]] TaskState task_state(db::Connection& connection, JobId job, TaskIndex index);

}  // namespace htcgrid::store
