#include "libhtcgrid/store/claim.hpp"

#include <algorithm>
#include <deque>
#include <ranges>

#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/claim.sql.hpp"
#include "schemas/credentials.sql.hpp"
#include "schemas/launcher.pb.h"

namespace htcgrid::store {
namespace {

/// Locks the grants' launchers, and keeps the grants of those that can take tasks.
std::vector<Grant> for_open_launchers(Ledger& ledger, std::span<const Grant> grants,
                                      const LockedSessions& locked, Claims& claims) {
    std::map<LauncherId, int> sessions;
    std::set<LauncherId> open;
    for (const Grant& grant : grants) {
        const auto [launcher, number] = grant.session;
        if (const auto known = locked.find(launcher); known != locked.end()) {
            (known->second == Intake::open ? open : claims.closed).insert(launcher);
        } else {
            sessions[launcher] = number;
        }
    }
    if (!sessions.empty()) {
        for (db::Row row :
             ledger.connection().run(sql::lock_granted_launchers, db::column(std::views::keys(sessions)))) {
            const auto launcher = row.next<LauncherId>();
            const bool is_current = row.next<int>() == sessions[launcher];
            (is_current && row.next<bool>() ? open : claims.closed).insert(launcher);
        }
    }
    std::vector<Grant> kept;
    std::ranges::copy_if(grants, std::back_inserter(kept),
                         [&](const Grant& grant) { return open.contains(grant.session.launcher); });
    return kept;
}

/// For each task group that has its own `max_running`, returns how many more of its tasks may be claimed.
std::map<TaskGroup, int> room_in_task_groups(Ledger& ledger, std::span<const Grant> grants) {
    std::vector<TaskGroup> groups;
    for (const Grant& grant : grants) {
        const JobRow* const job = ledger.find(grant.task_group.job);
        if (job != nullptr && job->has_task_groups) groups.push_back(grant.task_group);
    }
    std::map<TaskGroup, int> room;
    if (groups.empty()) return room;
    for (db::Row row : ledger.connection().run(sql::read_task_group_room, db::column(groups, &TaskGroup::job),
                                               db::column(groups, &TaskGroup::last))) {
        const TaskGroup& task_group = groups.at(row.next<std::size_t>() - 1);
        row.read(room[task_group]);
    }
    return room;
}

/// Locks the grants' jobs, and returns how many tasks each task group may give within the throttles.
std::map<TaskGroup, int> tasks_to_take(Ledger& ledger, std::span<const Grant> grants, Claims& claims) {
    std::vector<JobId> jobs;
    jobs.reserve(grants.size());
    for (const Grant& grant : grants) jobs.push_back(grant.task_group.job);
    ledger.lock_if_free(std::move(jobs));
    const std::map<TaskGroup, int> room = room_in_task_groups(ledger, grants);
    std::map<TaskGroup, int> wanted;
    std::map<JobId, int> totals;
    for (const Grant& grant : grants) {
        const JobRow* const job = ledger.find(grant.task_group.job);
        if (job == nullptr) {
            claims.contended.insert(grant.task_group.job);
            continue;
        }
        int& count = wanted[grant.task_group];
        const auto limit = room.find(grant.task_group);
        if (job->claimed + job->active_children + totals[job->id] >=
                job->max_running.value_or(highest_index) ||
            (limit != room.end() && count >= limit->second))
            continue;
        ++count;
        ++totals[job->id];
    }
    return wanted;
}

struct ReadyTask {
    TaskIndex index;
    TaskLifecycle lifecycle;
};

/// Takes the wanted tasks of each task group, plus one for each task that a launcher may have to skip.
std::map<TaskGroup, std::deque<ReadyTask>> take_ready_tasks(Ledger& ledger, std::span<const Grant> grants,
                                                            std::map<TaskGroup, int> wanted) {
    std::set<std::pair<LauncherId, TaskGroup>> counted;
    for (const auto& [session, task_group, queue, excluded, is_expedited] : grants) {
        if (!excluded.empty() && wanted.contains(task_group) &&
            counted.emplace(session.launcher, task_group).second)
            wanted[task_group] += static_cast<int>(excluded.size());
    }
    std::map<TaskGroup, std::deque<ReadyTask>> supply;
    for (const auto& [task_group, spans] : ledger.take_ready(std::move(wanted))) {
        std::deque<ReadyTask>& tasks = supply[task_group];
        for (const auto& [job, indices, lifecycle] : spans) {
            for (std::int64_t i = 0; i < size_of(indices); ++i)
                tasks.push_back({index_at(indices, i), lifecycle});
        }
    }
    return supply;
}

bool is_excluded(const Grant& grant, TaskIndex index) {
    return std::ranges::any_of(grant.excluded, [&](const AttemptKey& failed) {
        return failed.job == grant.task_group.job && failed.index == index;
    });
}

db::Rows run_for_tasks(Ledger& ledger, const sql::Query& query, std::span<const ClaimedTask> tasks) {
    return ledger.connection().run(
        query, db::column(tasks, [](const ClaimedTask& task) { return task.attempt.job; }),
        db::column(tasks, [](const ClaimedTask& task) { return task.attempt.index; }));
}

/// Fills in `member` of the tasks from `query`, unless none of their jobs has the flag `has_it`.
void add_to_tasks(Ledger& ledger, std::vector<ClaimedTask>& tasks, bool JobRow::* has_it,
                  const sql::Query& query, std::string ClaimedTask::* member) {
    const auto needs_it = [&](const ClaimedTask& task) { return ledger.find(task.attempt.job)->*has_it; };
    if (std::ranges::none_of(tasks, needs_it)) return;
    for (db::Row row : run_for_tasks(ledger, query, tasks)) {
        ClaimedTask& task = tasks.at(row.next<std::size_t>() - 1);
        row.read(task.*member);
    }
}

/// Adds to each DAG node's detail its own failure count, its workflow's status and its child job's result.
void add_dag_statuses(Ledger& ledger, std::vector<ClaimedTask>& tasks,
                      std::span<const TaskLifecycle> standings) {
    std::map<std::size_t, wire::TaskDetail> details;
    bool has_child_jobs = false;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
        const JobRow& job = *ledger.find(tasks[i].attempt.job);
        if (!job.has_steps) continue;
        has_child_jobs = has_child_jobs || job.has_child_jobs;
        wire::DagStatus& status = *details[i].mutable_dag_status();
        status.set_failures(standings[i].failures);
        status.set_failed_nodes(job.counts.failed);
        status.set_is_aborted(job.result.has_value());
    }
    if (has_child_jobs) {
        for (db::Row row : run_for_tasks(ledger, sql::read_child_job_results, tasks)) {
            wire::DagStatus& status = *details[row.next<std::size_t>() - 1].mutable_dag_status();
            status.set_child_result(row.next<int>());
            status.set_child_job(row.next<std::int64_t>());
            status.set_child_problem(row.next<std::string>());
        }
    }
    // Two encoded messages, one after the other, read as one with the fields of both.
    for (const auto& [position, detail] : details) tasks[position].detail += detail.SerializeAsString();
}

/// Only DAG nodes have sealed details, so other tasks cost nothing here.
void unseal_steps(Ledger& ledger, std::vector<ClaimedTask>& tasks) {
    for (ClaimedTask& task : tasks) {
        if (ledger.find(task.attempt.job)->has_steps) task.detail = opened_detail(std::move(task.detail));
    }
}

std::vector<RunnableJob> stored_jobs(db::Connection& connection, std::span<const RunnableQueue> queues,
                                     int per_queue, JobId last_waiting) {
    std::vector<RunnableJob> jobs;
    if (queues.empty()) return jobs;
    for (db::Row row : connection.run(sql::runnable_jobs, db::column(queues, &RunnableQueue::id), per_queue,
                                      last_waiting)) {
        const RunnableQueue& queue = queues[row.next<std::size_t>() - 1];
        RunnableJob& job = jobs.emplace_back(RunnableJob{.demand = queue.demand, .queue = queue.id});
        row.read(job.id, job.indices.first, job.indices.last, job.priority, job.turn, job.claimed,
                 job.available, job.mean_run, job.nears_failure_limit, job.has_retries);
        job.demand.usual_time = job.mean_run;
        if (const bool is_staging = row.next<bool>(); is_staging) waive_time(job.demand);
    }
    return jobs;
}

/// Returns what the query runnable_jobs would give once the row is written, except for the demand.
RunnableJob as_runnable(const JobRow& row) {
    const auto live = static_cast<int>(row.counts.ready + row.counts.running);
    return {.id = row.id,
            .priority = row.priority,
            .turn = row.turn,
            .claimed = row.claimed,
            .available =
                std::min(live, row.max_running.value_or(highest_index) - row.active_children) - row.claimed,
            .mean_run = row.runs > 0 ? std::optional{row.run_time / row.runs} : std::nullopt,
            .nears_failure_limit = row.max_failures && row.counts.failed > 0,
            .has_retries = row.budgets.retries > 0,
            .queue = row.queue};
}

}  // namespace

RunnableQueue read_queue(db::Row& row) {
    RunnableQueue queue;
    Demand& demand = queue.demand;
    Resources& needs = demand.resources;
    row.read(queue.id, demand.owner, demand.project, demand.site, needs.cpus, needs.memory, needs.gpus,
             needs.time, needs.mode, needs.nodes, demand.placement);
    if (demand.placement != Placement::packed) demand.queue = queue.id;
    return queue;
}

std::vector<RunnableJob> runnable_jobs(Ledger& ledger, const std::function<bool(const Demand&)>& is_wanted,
                                       int per_queue) {
    std::set<JobId> outdated;
    std::multimap<std::int64_t, RunnableJob> unwritten;
    for (const JobRow* const row : ledger.flush_lazily()) {
        outdated.insert(row->id);
        if (const RunnableJob job = as_runnable(*row); job.available > 0) unwritten.emplace(row->queue, job);
    }
    std::vector<RunnableQueue> queues;
    std::vector<RunnableJob> jobs;
    JobId last_waiting{};  // Jobs up to this one wait after a restore (see installation.hpp).
    for (db::Row row :
         ledger.connection().run(sql::runnable_queues, db::column(std::views::keys(unwritten)))) {
        const RunnableQueue queue = read_queue(row);
        if (!is_wanted(queue.demand)) continue;
        if (queue.demand.placement == Placement::own && awaits_gang(ledger.connection(), queue.id)) continue;
        if (const bool has_stored_jobs = row.next<bool>(); has_stored_jobs) queues.push_back(queue);
        row.read(last_waiting);
        for (auto [entry, end] = unwritten.equal_range(queue.id); entry != end; ++entry) {
            const JobId id = entry->second.id;
            if (ledger.find(id)->parent_job.value_or(id) <= last_waiting) continue;
            RunnableJob& job = jobs.emplace_back(entry->second);
            job.demand = queue.demand;
            job.demand.usual_time = job.mean_run;
        }
    }
    for (RunnableJob& job : stored_jobs(ledger.connection(), queues,
                                        per_queue + static_cast<int>(outdated.size()), last_waiting)) {
        if (!outdated.contains(job.id)) jobs.push_back(std::move(job));
    }
    return jobs;
}

Claims claim_tasks(Ledger& ledger, std::span<const Grant> grants, const LockedSessions& locked) {
    Claims claims;
    if (grants.empty()) return claims;
    const std::vector<Grant> possible = for_open_launchers(ledger, grants, locked, claims);
    std::map<TaskGroup, int> spare = tasks_to_take(ledger, possible, claims);
    auto supply = take_ready_tasks(ledger, possible, spare);
    std::vector<TaskLifecycle> standings;
    std::vector<std::int64_t> queues;
    // One token serves the whole round, since its attempts differ in their numbers.
    const std::int64_t token = std::stoll(random_token().substr(0, 15), nullptr, 16);
    for (const Grant& grant : possible) {
        std::deque<ReadyTask>& tasks = supply[grant.task_group];
        const auto task = std::ranges::find_if(
            tasks, [&](const ReadyTask& ready) { return !is_excluded(grant, ready.index); });
        if (task == tasks.end() || spare[grant.task_group]-- <= 0) continue;
        claims.tasks.push_back(
            {.launcher = grant.session.launcher,
             .attempt = {grant.task_group.job, task->index, task->lifecycle.attempts + 1, token},
             .task_group = grant.task_group,
             .is_expedited = grant.is_expedited,
             .has_retries_left =
                 task->lifecycle.failures < ledger.find(grant.task_group.job)->budgets.retries});
        standings.push_back(task->lifecycle);
        queues.push_back(grant.queue);
        ledger.claim(grant.task_group.job, task->index);
        tasks.erase(task);
    }
    for (const auto& [task_group, passed_over] : supply) {
        for (const auto& [index, lifecycle] : passed_over)
            ledger.put(TaskState::ready, {task_group.job, only(index), lifecycle});
    }
    claims.has_unmet_grants = claims.tasks.size() < grants.size();
    if (claims.tasks.empty()) return claims;
    const auto key = [&](auto AttemptKey::* member) {
        return db::column(claims.tasks, [&](const ClaimedTask& task) { return task.attempt.*member; });
    };
    ledger.connection().send(sql::add_claims, db::column(claims.tasks, &ClaimedTask::launcher),
                             key(&AttemptKey::job), key(&AttemptKey::index), key(&AttemptKey::number),
                             db::column(standings, &TaskLifecycle::failures),
                             db::column(standings, &TaskLifecycle::losses),
                             db::column(standings, &TaskLifecycle::interruptions), db::column(queues), token);
    add_to_tasks(ledger, claims.tasks, &JobRow::has_details, sql::read_claimed_details, &ClaimedTask::detail);
    add_to_tasks(ledger, claims.tasks, &JobRow::has_credentials, sql::read_claimed_credentials,
                 &ClaimedTask::sealed_proxy);
    unseal_steps(ledger, claims.tasks);
    add_dag_statuses(ledger, claims.tasks, standings);
    return claims;
}

std::map<JobId, std::string> read_commands(db::Connection& connection, const std::set<JobId>& jobs) {
    std::map<JobId, std::string> commands;
    if (jobs.empty()) return commands;
    for (db::Row row : connection.run(sql::read_commands, db::column(jobs))) {
        const auto job = row.next<JobId>();
        commands[job] = opened_command(row.next<std::string>());
    }
    return commands;
}

}  // namespace htcgrid::store
