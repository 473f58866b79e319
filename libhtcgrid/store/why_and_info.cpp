#include "libhtcgrid/store/why_and_info.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/store/awaited_inputs.hpp"
#include "libhtcgrid/store/claim.hpp"
#include "libhtcgrid/store/drains.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/forecasts.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/installation.hpp"
#include "libhtcgrid/store/interventions.hpp"
#include "libhtcgrid/store/job_reports.hpp"
#include "libhtcgrid/store/launchers.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/pools.hpp"
#include "libhtcgrid/store/share_use.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/status.sql.hpp"

namespace htcgrid::store {
namespace {

void gather_within_job(db::Connection& connection, TaskFacts& facts) {
    const JobId job = facts.job.id;
    for (db::Row row : connection.run(sql::read_task_group_scheduling, job, facts.task.index)) {
        const auto usual_time = std::exchange(facts.demand, read_queue(row).demand).usual_time;
        facts.demand.usual_time = usual_time;
        row.read(facts.full_category);
    }
    for (db::Row row : connection.run(sql::find_child_job, job, facts.task.index))
        row.read(facts.child_job, facts.is_deferred, facts.child_job_delay);
    if (!facts.parent || facts.parent->job != job) return;
    const TaskIndex parent = facts.parent->index.value_or(whole_job);
    facts.awaits_child_job = parent == own_child_job;
    if (parent < 0) {
        facts.parent.reset();
    } else {
        facts.parent_name =
            read_tasks(connection, job, {.from = parent, .limit = 1}).tasks.at(0).line.value_or("");
    }
}

void gather_for_ready_task(db::Connection& connection, TaskFacts& facts, CapacityNeed need) {
    facts.snapshot = read_site_snapshot(connection);
    add_run_time_estimates(connection, {&need, 1});
    facts.run_times = need.run_times;
    if (!facts.demand.pools.empty()) facts.pools = read_pool_state(connection);
    for (const NodeRecord& node : read_nodes(connection)) {
        const bool is_quarantined = node.quarantine.time_left > Duration{} &&
                                    node.quarantine.owner.value_or(facts.demand.owner) == facts.demand.owner;
        if (!node.is_draining && !node.drain && !is_quarantined) {
            facts.nodes.push_back(node.load);
        } else if (obstacle(facts.demand, node.load.offer)) {
            continue;
        } else if (node.drain) {
            facts.drain = node.drain;
        } else if (node.is_draining) {
            facts.has_draining_node = true;
        } else if (!facts.quarantine || node.quarantine.time_left < facts.quarantine->time_left) {
            facts.quarantine = node.quarantine;
        }
    }
}

std::optional<std::string> find_share_limit(db::Connection& connection, const TaskFacts& facts) {
    const Demand& demand = facts.demand;
    ShareState state{read_share_table(connection, std::chrono::days{1})};
    charge_running_tasks(connection, state, Counted::claimed);
    return explain_limit(state.balances_of(demand.owner, demand.project),
                         charge_of(demand.resources, fewest_node_cores(facts.snapshot.sites)));
}

/// Returns the query for the task that best explains the state of the whole job.
TaskQuery representative_task(db::Connection& connection, const JobStatus& job) {
    const TaskState state = representative_state(job.counts);
    if (state == TaskState::waiting) {
        // A task's child job may itself be waiting, and is then what holds up the others.
        const std::vector<TaskSpan> in_child_jobs = read_spans_in_child_jobs(connection, job.id, 0);
        if (!in_child_jobs.empty()) return {.from = in_child_jobs.front().indices.first, .limit = 1};
    }
    return {.limit = 1, .state = state};
}

TaskFacts gather(db::Connection& connection, const std::string& owner, const Target& target,
                 const GatewayFacts& gateway) {
    TaskFacts facts{.job = job_status(connection, owner, target.job), .gateway = gateway};
    const TaskQuery query = target.index ? TaskQuery{.from = *target.index, .limit = 1}
                                         : representative_task(connection, facts.job);
    const TaskPage page = read_tasks(connection, target.job, query);
    if (page.tasks.empty() || (target.index && page.tasks.front().index != target.index))
        fail_no_such(target);
    facts.task = page.tasks.front();

    Demand& demand = facts.demand;
    std::optional<TaskIndex> final_index;
    CapacityNeed need{.demand = {.owner = owner}};
    for (db::Row row : connection.run(sql::read_job_scheduling, target.job)) {
        demand = read_queue(row).demand;
        row.read(facts.is_race, need.program, demand.usual_time, facts.max_running, facts.last_own_index,
                 facts.jobs_ahead, final_index, facts.stops_only_by_abort);
    }
    facts.is_final = final_index == facts.task.index;
    for (db::Row row : connection.run(sql::find_blocking_parent, target.job, facts.task.index)) {
        Target& parent = facts.parent.emplace();
        row.read(parent.job, parent.index, facts.has_parent_failed, facts.is_parent_purged,
                 facts.needs_parent_to_fail);
    }
    connection.run(sql::find_outermost_workflow, target.job).front().read(facts.workflow);
    facts.intervention = find_intervention(connection, target.job);
    facts.awaited = find_awaited(connection, target.job);
    const GatewayPolicy policy = read_policy(connection);
    facts.closed_message = policy.closed_message;
    for (db::Row row : connection.run(sql::find_silent_launcher, target.job, facts.task.index)) {
        SilentLauncher& launcher = facts.silent_launcher.emplace();
        row.read(launcher.host, launcher.silence);
        launcher.silence += gateway.lease;
    }
    gather_within_job(connection, facts);
    if (demand.placement == Placement::own) facts.gang = gang_of(connection, target.job);
    TaskReader reader{connection, target.job};
    const StoredTask stored = reader.read(std::array{facts.task.index}).front();
    const TaskSpec spec = reader.resolved(stored);
    facts.has_wrapper = spec.wrapper.has_value();
    // For these the attempt's detail says which file was used.
    if (!spec.wrapper && !stored.own.stderr_path) facts.stderr_path = spec.stderr_path.value_or("");
    facts.has_inputs = !stored.shared->defaults.inputs.empty();
    facts.resources = overlay(Resources{}, spec.resources);
    facts.restore_wait = restore_wait_of(connection, target.job);
    if (facts.task.state == TaskState::failed)
        connection.run(sql::has_captured_errors, target.job, facts.task.index, facts.task.attempts)
            .front()
            .read(facts.has_captured_errors);
    if (facts.task.state == TaskState::ready) gather_for_ready_task(connection, facts, std::move(need));
    if (facts.task.state == TaskState::ready && policy.has_shares)
        facts.share_limit = find_share_limit(connection, facts);
    return facts;
}

/// A task whose child job has failed is explained by that job's failure.
void explain_child_job(db::Connection& connection, const std::string& owner, TaskFacts& facts) {
    if (!facts.child_job || facts.task.state != TaskState::failed) return;
    try {
        TaskFacts inner = gather(connection, owner, {*facts.child_job}, facts.gateway);
        explain_child_job(connection, owner, inner);
        if (inner.task.state != TaskState::done) facts.child_job_failure = explain_task(inner);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
    }
    if (facts.child_job_failure.empty()) facts.child_job.reset();
}

/// Warns of an old transaction. While one is open PostgreSQL keeps every version of a row, and dispatch has
/// to step over them all.
std::optional<std::string> old_transaction(db::Connection& connection) {
    constexpr int least_commits = 200;
    constexpr Duration least_time = std::chrono::seconds{5};
    const db::Rows rows = connection.run(sql::find_old_transaction, least_commits, least_time);
    if (rows.empty()) return std::nullopt;
    int pid = 0;
    std::string role;
    std::string program;
    std::int64_t commits = 0;
    std::optional<Duration> age;
    rows.front().read(pid, role, program, commits, age);
    return fmt::format(
        "an old transaction slows the task database: that of PostgreSQL's process {0} (role {1}, program "
        "{2}) "
        "has been open for {3}{4}. Unless it is a backup, end it with: select pg_terminate_backend({0})",
        pid, quote(role), quote(program), age ? format_duration(*age) + " and " : "",
        count_of(commits, "commit"));
}

}  // namespace

std::string why(db::Connection& connection, const std::string& owner, const Target& target,
                const GatewayFacts& gateway) {
    const JobStatus job = job_status(connection, owner, target.job);
    const bool is_idle = job.counts.ended() == job.counts.total();
    if (!target.index && is_idle && job.counts.failed + job.counts.cancelled == 0) {
        if (job.open) return explain_idle_open_job(job);
        if (job.state == TaskState::cancelled)
            return fmt::format("Job {} was cancelled while it was open for more tasks.", number(job.id));
        if (job.counts.total() == 0) return fmt::format("Job {} was closed without tasks.", number(job.id));
    }
    TaskFacts facts;
    connection.read_consistently([&] {
        facts = gather(connection, owner, target, gateway);
        explain_child_job(connection, owner, facts);
    });
    // A job's own report is its explanation, unless its task has died.
    const bool has_reported = facts.task.state == TaskState::running || facts.task.exit_code == 1;
    if (facts.job.workflow && has_reported && !target.index && !facts.silent_launcher) {
        if (const auto report = find_job_report(connection, owner, target.job))
            return printable(api::parse_reply<api::JobReport>(*report).note) + outage_remark(facts);
    }
    if (target.index) return explain_task(facts);
    return job.open && is_idle ? explain_idle_open_job(job) + " " + explain_task(facts) : explain_job(facts);
}

Overview overview(db::Connection& connection, const std::optional<std::string>& user) {
    SiteSnapshot snapshot = read_site_snapshot(connection);
    Overview view{.problem = find_site_problem(snapshot, user)};
    if (auto warning = old_transaction(connection)) view.warnings.push_back(std::move(*warning));
    for (const Drain& drain : snapshot.drains.all()) {
        if (drain.scope != DrainScope::node) view.warnings.push_back(describe_drain(drain));
    }
    view.is_drained = snapshot.drains.find("") != nullptr;
    view.sites = std::move(snapshot.sites);
    view.partitions = std::move(snapshot.partitions);
    for (db::Row row : connection.run(sql::sum_queues)) {
        QueueInfo& queue = view.queues.emplace_back();
        row.read(queue.owner, queue.project, queue.mode, queue.jobs);
        read_counts(row, queue.counts);
    }
    return view;
}

std::int64_t measure_database(db::Connection& connection) {
    return connection.run(sql::measure_database).front().next<std::int64_t>();
}

DiskUse measure_disk_use(db::Connection& connection) {
    DiskUse use{.database = measure_database(connection)};
    if (!has_file_store()) return use;
    const fs::path root = path_in_store(".");
    // Files come and go meanwhile, so errors are passed over. A file with several names counts once in all.
    std::error_code error;
    for (fs::recursive_directory_iterator entry{root, error}; entry != end(entry); entry.increment(error)) {
        const auto size = entry->file_size(error);
        if (!error)
            use.files +=
                static_cast<std::int64_t>(size / std::max<std::uintmax_t>(entry->hard_link_count(error), 1));
    }
    if (const fs::space_info space = fs::space(root, error); !error)
        use.free = static_cast<std::int64_t>(space.available);
    return use;
}

std::map<std::string, std::vector<SiteWork>> work_by_project(db::Connection& connection,
                                                             const std::vector<std::string>& projects) {
    std::map<std::string, std::vector<SiteWork>> work;
    if (projects.empty()) return work;
    for (const std::string& project : projects) work[project];
    for (db::Row row : connection.run(sql::count_tasks_of_projects, db::column(projects))) {
        SiteWork& one = work.at(row.next<std::string>()).emplace_back();
        row.read(one.site, one.ready, one.blocked, one.running);
    }
    return work;
}

std::vector<SiteWork> work_by_site(db::Connection& connection) {
    std::vector<SiteWork> work;
    connection.read_consistently([&] {
        for (db::Row row : connection.run(sql::sum_backlog)) {
            SiteWork& asked = work.emplace_back();
            row.read(asked.site, asked.ready, asked.blocked, asked.ready_cores, asked.ready_core_time);
        }
        for (db::Row row : connection.run(sql::count_running_tasks)) {
            SiteWork& placed = work.emplace_back();
            row.read(placed.site, placed.running);
        }
    });
    return work;
}

}  // namespace htcgrid::store
