#include "libhtcgrid/store/claim.hpp"

#include <algorithm>
#include <deque>
#include <ranges>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/store/claim_details.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "schemas/claim.sql.hpp"

namespace htcgrid::store {
namespace {

/// Locks the grants' launchers, and those of their jobs that are free. Returns the grants of the launchers
/// that can take tasks.
std::vector<Grant> lock_grants(Ledger& ledger, std::span<const Grant> grants, const LockedSessions& locked,
                               Claims& claims) {
    std::map<LauncherId, int> sessions;
    std::set<LauncherId> open;
    std::vector<JobId> jobs;
    for (const Grant& grant : grants) {
        jobs.push_back(grant.task_group.job);
        const auto [launcher, number] = grant.session;
        if (const auto known = locked.find(launcher); known != locked.end()) {
            (known->second == AcceptsTasks::yes ? open : claims.closed).insert(launcher);
        } else {
            sessions[launcher] = number;
        }
    }
    const auto read_launchers = [&](const db::Rows& rows) {
        for (db::Row row : rows) {
            const auto launcher = row.next<LauncherId>();
            const bool is_current = row.next<int>() == sessions[launcher];
            (is_current && row.next<bool>() ? open : claims.closed).insert(launcher);
        }
    };
    if (!sessions.empty())
        ledger.connection().send_for(read_launchers, sql::lock_granted_launchers,
                                     db::column(std::views::keys(sessions)));
    ledger.lock_if_free(std::move(jobs));
    std::vector<Grant> kept;
    std::ranges::copy_if(grants, std::back_inserter(kept),
                         [&](const Grant& grant) { return open.contains(grant.session.launcher); });
    return kept;
}

struct Throttles {
    using Id = std::pair<JobId, int>;
    std::map<TaskGroupId, Id> of_group;
    std::map<Id, int> room;  // How many more tasks may be claimed.

    /// Counts one more task of the group, unless its throttle is full.
    bool try_take(const TaskGroupId& group) {
        const auto throttle = of_group.find(group);
        return throttle == of_group.end() || room[throttle->second]-- > 0;
    }
};

Throttles read_throttles(Ledger& ledger, std::span<const Grant> grants) {
    std::vector<TaskGroupId> groups;
    for (const Grant& grant : grants) {
        const bool is_new = groups.empty() || groups.back() != grant.task_group;
        if (is_new && grant.task_group.number > 0) groups.push_back(grant.task_group);
    }
    Throttles throttles;
    if (groups.empty()) return throttles;
    for (db::Row row : ledger.connection().run(sql::read_throttle_room, db::column(groups, &TaskGroupId::job),
                                               db::column(groups, &TaskGroupId::number))) {
        const TaskGroupId& group = groups.at(row.next<std::size_t>() - 1);
        const Throttles::Id id = throttles.of_group[group] = {group.job, row.next<int>()};
        row.read(throttles.room[id]);
    }
    return throttles;
}

/// Returns how many tasks each task group may give within the throttles.
std::map<TaskGroupId, int> tasks_to_take(Ledger& ledger, std::span<const Grant> grants, Claims& claims) {
    Throttles throttles = read_throttles(ledger, grants);
    std::map<TaskGroupId, int> wanted;
    std::map<JobId, int> totals;
    for (const Grant& grant : grants) {
        const JobRow* const job = ledger.find(grant.task_group.job);
        if (job == nullptr) {
            claims.contended.insert(grant.task_group.job);
            continue;
        }
        // The job may have been given task groups since it was read.
        if (job->has_task_groups != (grant.task_group.number > 0)) continue;
        const int running = job->claimed + job->active_children + totals[job->id];
        if (running >= job->max_running.value_or(highest_index) || !throttles.try_take(grant.task_group))
            continue;
        ++wanted[grant.task_group];
        ++totals[job->id];
    }
    return wanted;
}

struct ReadyTask {
    TaskIndex index;
    TaskLifecycle lifecycle;
};

/// Takes the wanted tasks of each task group, plus one for each task that a launcher may have to skip.
std::map<TaskGroupId, std::deque<ReadyTask>> take_ready_tasks(Ledger& ledger, std::span<const Grant> grants,
                                                              std::map<TaskGroupId, int> wanted) {
    std::set<std::pair<LauncherId, TaskGroupId>> counted;
    for (const Grant& grant : grants) {
        if (!grant.excluded.empty() && wanted.contains(grant.task_group) &&
            counted.emplace(grant.session.launcher, grant.task_group).second)
            wanted[grant.task_group] += static_cast<int>(grant.excluded.size());
    }
    std::map<TaskGroupId, std::deque<ReadyTask>> supply;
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
    return std::ranges::any_of(grant.excluded, [&](const FailedTask& failed) {
        return failed.group.job == grant.task_group.job && failed.index == index;
    });
}

/// Reads the queues that have runnable work, and those of the unwritten jobs.
KnownQueues read_known_queues(db::Connection& connection,
                              const std::multimap<std::int64_t, RunnableJob>& unwritten) {
    KnownQueues known;
    for (db::Row row : connection.run(sql::runnable_queues, db::column(std::views::keys(unwritten)))) {
        RunnableQueue queue = read_queue(row);
        if (!row.next<bool>()) known.without_stored_jobs.insert(queue.id);
        row.read(known.last_waiting);
        known.demands.emplace(queue.id, std::move(queue.demand));
    }
    return known;
}

std::vector<RunnableJob> stored_jobs(db::Connection& connection, const std::vector<std::int64_t>& queues,
                                     const std::vector<int>& depths, const KnownQueues& known) {
    std::vector<RunnableJob> jobs;
    if (queues.empty()) return jobs;
    for (db::Row row :
         connection.run(sql::runnable_jobs, db::column(queues), db::column(depths), known.last_waiting)) {
        const std::int64_t queue = queues[row.next<std::size_t>() - 1];
        RunnableJob& job = jobs.emplace_back(RunnableJob{.demand = known.demands.at(queue), .queue = queue});
        row.read(job.id, job.group_number, job.priority, job.turn, job.claimed, job.available, job.mean_run,
                 job.nears_failure_limit, job.has_retries);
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
            .has_retries = row.has_retries,
            .queue = row.queue};
}

}  // namespace

Amounts read_request(db::Row& row, Resources& needs) {
    Amounts amounts;
    Amounts pools;
    row.read(needs.cpus, needs.memory, amounts, needs.time, needs.mode, needs.nodes, needs.ranks, pools);
    set_amounts(needs, amounts);
    return pools;
}

RunnableQueue read_queue(db::Row& row) {
    RunnableQueue queue;
    Demand& demand = queue.demand;
    row.read(queue.id, demand.owner, demand.project, demand.site);
    demand.pools = read_request(row, demand.resources);
    row.read(demand.placement, demand.scheduler_options);
    if (demand.placement != Placement::packed) demand.queue = queue.id;
    return queue;
}

std::vector<RunnableJob> runnable_jobs(Ledger& ledger, const std::function<bool(const Demand&)>& is_wanted,
                                       const QueueDepth& depth_of, KnownQueues& known) {
    std::set<JobId> outdated;
    std::map<std::int64_t, int> outdated_in_queue;
    std::multimap<std::int64_t, RunnableJob> unwritten;
    for (const JobRow* const row : ledger.flush_lazily()) {
        outdated.insert(row->id);
        ++outdated_in_queue[row->queue];
        if (const RunnableJob job = as_runnable(*row); job.available > 0) unwritten.emplace(row->queue, job);
    }
    constexpr std::size_t many_queues = 128;
    const auto is_known = [&](const auto& entry) { return known.demands.contains(entry.first); };
    const bool may_be_kept = known.are_empty() ? !ledger.has_written_jobs()
                                               : known.demands.size() >= many_queues && !ledger.hint().work;
    if (!may_be_kept || !std::ranges::all_of(unwritten, is_known))
        known = read_known_queues(ledger.connection(), unwritten);

    std::vector<std::int64_t> queues;
    std::vector<RunnableJob> jobs;
    for (const auto& [queue, demand] : known.demands) {
        if (!is_wanted(demand)) continue;
        if (demand.placement == Placement::own && awaits_gang(ledger.connection(), queue)) continue;
        if (!known.without_stored_jobs.contains(queue)) queues.push_back(queue);
        for (auto [entry, end] = unwritten.equal_range(queue); entry != end; ++entry) {
            const JobId id = entry->second.id;
            if (ledger.find(id)->parent_job.value_or(id) <= known.last_waiting) continue;
            RunnableJob& job = jobs.emplace_back(entry->second);
            job.demand = demand;
            job.demand.usual_time = job.mean_run;
        }
    }
    std::vector<int> depths;
    depths.reserve(queues.size());
    for (const std::int64_t queue : queues)
        depths.push_back(depth_of(queue, queues.size()) + outdated_in_queue[queue]);
    for (RunnableJob& job : stored_jobs(ledger.connection(), queues, depths, known)) {
        if (!outdated.contains(job.id)) jobs.push_back(std::move(job));
    }
    return jobs;
}

void forget_outdated_queues(Ledger& ledger, KnownQueues& known) {
    const auto is_runnable = [](const JobRow* job) { return as_runnable(*job).available > 0; };
    const bool leaves_work =
        std::ranges::any_of(ledger.flush_lazily(), is_runnable) || ledger.has_written_jobs();
    if (known.without_stored_jobs.empty() ? ledger.hint().work : leaves_work) known = {};
}

Claims claim_tasks(Ledger& ledger, std::span<const Grant> grants, const LockedSessions& locked) {
    Claims claims;
    if (grants.empty()) return claims;
    const std::vector<Grant> possible = lock_grants(ledger, grants, locked, claims);
    std::map<TaskGroupId, int> spare = tasks_to_take(ledger, possible, claims);
    auto supply = take_ready_tasks(ledger, possible, spare);
    std::vector<TaskLifecycle> lifecycles;
    std::vector<const Grant*> met;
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
             .has_retries_left = task->lifecycle.failures < task->lifecycle.retries});
        lifecycles.push_back(task->lifecycle);
        met.push_back(&grant);
        ledger.claim(grant.task_group);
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
                             db::sparse_column(lifecycles, &TaskLifecycle::failures),
                             db::sparse_column(lifecycles, &TaskLifecycle::losses),
                             db::sparse_column(lifecycles, &TaskLifecycle::interruptions),
                             db::sparse_column(lifecycles, &TaskLifecycle::retries),
                             db::sparse_column(lifecycles, &TaskLifecycle::group),
                             db::column(met, &Grant::queue), db::sparse_column(met, &Grant::uses_pools),
                             token);
    add_details(ledger, claims.tasks, lifecycles);
    return claims;
}

}  // namespace htcgrid::store
