// What follows from the changes in a ledger: a job's failure limit or abort, its holds, and the fate of
// dependent tasks.
#include <algorithm>
#include <utility>

#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/child_jobs.sql.hpp"
#include "schemas/ledger.sql.hpp"

namespace htcgrid::store {

namespace {

/// Revising so many tasks takes about 70 ms, for which a dispatcher does nothing else.
constexpr int most_revised_at_once = 2000;

}  // namespace

void Ledger::apply_consequences() {
    while (enforce_failure_limits() || lift_holds_after_faults() || move_gates() || move_final_gates() ||
           report_ended_child_jobs()) {
    }
}

void Ledger::flush() {
    apply_consequences();
    write_spans();
    write_task_groups();
    write_jobs();
}

std::vector<const JobRow*> Ledger::flush_lazily() {
    apply_consequences();
    std::vector<const JobRow*> unwritten;
    for (const auto& [id, job] : jobs_) {
        if (job.is_dirty) unwritten.push_back(&job);
    }
    // The job row alone does not show which tasks are runnable in a job with task groups or stage tasks.
    const auto needs_write = [](const JobRow* job) { return job->has_task_groups || job->last_own_index; };
    if (std::ranges::none_of(unwritten, needs_write)) return unwritten;
    flush();
    return {};
}

bool Ledger::enforce_failure_limits() {
    bool enforced = false;
    for (auto& [id, job] : jobs_) {
        const bool is_at_limit = std::exchange(job.has_new_failures, false) && job.max_failures &&
                                 job.counts.failed >= *job.max_failures;
        if (!std::exchange(job.is_aborting, false) && !is_at_limit) continue;
        stop_early(id, job.final_index);
        enforced = true;
    }
    return enforced;
}

void Ledger::stop_early(JobId job, std::optional<TaskIndex> spared) {
    Openness& openness = edit(job).openness;
    openness = after_action(openness, Action::cancel);
    revise(
        job, {TaskState::held, TaskState::waiting, TaskState::ready},
        [](const TaskLifecycle& task, Gate) {
            return after_pending_action(task, PendingAction::failure_limit);
        },
        spared);
    set_pending_action(job, every_index, PendingAction::failure_limit);
    for (const JobId child : lock_child_jobs(job, every_index)) {
        JobRow& row = edit(child);
        row.result = row.result.value_or(1);  // Its final node must see that it failed.
        stop_early(child, row.final_index);
    }
}

std::vector<JobId> Ledger::lock_child_jobs(JobId job, const IndexRange& indices, bool ended_too) {
    if (!jobs_.at(job).has_child_jobs) return {};
    auto children = connection_.run(sql::list_child_jobs, job, indices.first, indices.last, ended_too)
                        .first_column<JobId>();
    lock(children);
    std::erase_if(children, [&](JobId child) { return find(child) == nullptr; });
    return children;
}

void Ledger::end_child_job(JobId job, TaskIndex index, std::optional<JobId> child, int result,
                           const std::string& problem) {
    lock({job});
    if (find(job) == nullptr) return;
    for (db::Row row : connection_.run(sql::end_child_job, job, index, child, result,
                                       problem.empty() ? std::nullopt : std::optional{problem})) {
        int group = 0;
        revise_tasks(job, {index}, [&](const TaskLifecycle& task, Gate gate) {
            group = task.group;
            return after_gate(task, gate);
        });
        if (const bool had_child_job = row.next<bool>(); had_child_job) count_active_child({job, group}, -1);
    }
}

bool Ledger::report_ended_child_jobs() {
    bool has_reported = false;
    for (auto& [id, job] : jobs_) {
        const TaskState state = job.state();
        if (!job.parent_job || std::exchange(job.has_reported_end, has_ended(state)) || !has_ended(state))
            continue;
        end_child_job(*job.parent_job, job.parent_index.value_or(0), id,
                      result_of_child_job(state, job.result));
        has_reported = true;
    }
    return has_reported;
}

bool Ledger::move_final_gates() {
    bool has_moved = false;
    for (auto& [id, job] : jobs_) {
        const bool is_due = job.has_only_final_task_left();
        if (!job.final_index || std::exchange(job.is_final_gate_open, is_due) == is_due) continue;
        connection_.run(sql::set_final_gate, id, is_due ? Gate::open : Gate::closed);
        revise_tasks(id, {*job.final_index}, after_gate);
        has_moved = true;
    }
    return has_moved;
}

/// Releases the held tasks of a staged job that has failed. Nobody else would, so the job would never be
/// cleaned up. After a failed stage-out the clean-up is cancelled instead, since it would delete the only
/// copy of the results.
bool Ledger::lift_holds_after_faults() {
    const auto release = [](const TaskLifecycle& task, Gate gate) {
        return after_action(task, Action::release, gate);
    };
    bool lifted = false;
    for (auto& [id, job] : jobs_) {
        const auto fault = std::exchange(job.new_fault, std::nullopt);
        if (!fault || !job.last_own_index) continue;
        const TaskIndex last = *job.last_own_index;
        if (fault == Stage::stage_out) {
            revise_tasks(id, {index_of(Stage::clean_up, last)}, [](const TaskLifecycle& task, Gate) {
                return has_ended(task.state) ? task
                                             : after_pending_action(task, PendingAction::failure_limit);
            });
            lifted = true;
        }
        if (job.counts.held == 0) continue;
        // When one copy of the program fails, the other copies stay held.
        fault == Stage::run
            ? revise_tasks(id, {index_of(Stage::stage_out, last), index_of(Stage::clean_up, last)}, release)
            : revise(id, {TaskState::held}, release);
        lifted = true;
    }
    return lifted;
}

bool Ledger::move_gates() {
    std::vector<GateChange> changes = std::exchange(gate_changes_, {});
    const auto reached_by_failure = std::exchange(reached_by_failure_, {});
    for (auto& [id, job] : jobs_) {
        const Gate gate = gate_from_parent(job.state());
        if (std::exchange(job.gate, gate) != gate && job.has_dependents)
            changes.push_back({id, only(whole_job), gate});
    }
    if (changes.empty()) return false;

    struct Children {
        std::vector<TaskIndex> indices;
        bool may_spread = false;  // A gate that opens goes no further than the next task.
        bool are_all_broken = true;
    };
    std::map<JobId, Children> affected;
    std::map<JobId, std::vector<TaskIndex>> unrevised;
    std::vector<JobId> ids;
    for (db::Row row : connection_.run(
             sql::move_gates, db::column(changes, &GateChange::job),
             db::column(changes, [](const GateChange& change) { return change.indices.first; }),
             db::column(changes, [](const GateChange& change) { return change.indices.last; }),
             db::column(changes, &GateChange::gate), db::column(changes, &GateChange::is_passed_on))) {
        const JobId id = ids.emplace_back(row.next<JobId>());
        const auto index = row.next<TaskIndex>();
        const auto gate = row.next<Gate>();
        const auto reached = reached_by_failure.find(id);
        if (gate == Gate::broken && index != whole_job && reached != reached_by_failure.end()) {
            if (!std::ranges::binary_search(reached->second, index)) unrevised[id].push_back(index);
            continue;
        }
        Children& children = affected[id];
        children.indices.push_back(index);
        children.may_spread = children.may_spread || gate != Gate::open;
        children.are_all_broken = children.are_all_broken && gate == Gate::broken;
    }
    for (const auto& [id, indices] : unrevised) leave_unrevised(id, indices);
    lock(std::move(ids));
    for (auto& [id, children] : affected) {
        if (find(id) == nullptr) continue;  // The job has been purged meanwhile.
        if (std::ranges::count(children.indices, whole_job) > 0) {
            revise(id, {TaskState::cancelled, TaskState::waiting}, after_gate);
        } else if (children.may_spread) {
            revise_descendants(id, children.indices, children.are_all_broken);
        } else {
            revise_tasks(id, std::move(children.indices), after_gate);
        }
    }
    return true;
}

void Ledger::leave_unrevised(JobId job, std::span<const TaskIndex> indices) {
    connection_.send(sql::add_unrevised_tasks, job, db::column(indices));
    hint_.child_jobs = true;
}

bool Ledger::spread_some_failures() {
    const auto jobs = connection_.run(sql::find_job_with_unrevised_tasks).first_column<JobId>();
    lock(jobs);
    for (const JobId job : jobs) {
        const auto roots = connection_.run(sql::take_unrevised_tasks, job, most_revised_at_once / 2)
                               .first_column<TaskIndex>();
        if (find(job) != nullptr && !roots.empty()) revise_descendants(job, roots, true);
    }
    return !jobs.empty();
}

/// Revises the descendants of `roots` in one pass. Going level by level, a failure at the head of a long
/// chain would cost three statements for each task. The tasks that a failure has yet to reach cannot start,
/// so they may be left for later.
void Ledger::revise_descendants(JobId job, std::span<const TaskIndex> roots, bool may_leave_some) {
    const int most = may_leave_some ? most_revised_at_once : highest_index;
    if (std::ssize(roots) > most) {
        leave_unrevised(job, roots.subspan(most));
        roots = roots.first(most);
    }
    std::vector<GatedEdge> edges;
    std::vector<TaskIndex> children;
    Gate job_gate = Gate::open;
    for (db::Row row : connection_.run(sql::read_edges_below, job, db::column(roots), most)) {
        GatedEdge& gated = edges.emplace_back();
        row.read(gated.edge.parent, gated.edge.child, gated.gate, gated.is_lenient, job_gate);
        children.push_back(gated.edge.child);
    }
    std::ranges::sort(children);
    children.erase(std::ranges::unique(children).begin(), children.end());
    // A task with a parent that is not done is never claimed, and has a span to itself.
    std::map<TaskIndex, TaskLifecycle> tasks;
    for (const auto& [span, gate] : take_around(job, children)) tasks[span.indices.last] = span.lifecycle;

    const std::size_t earlier_changes = gate_changes_.size();
    for (const auto& [index, from, task] : propagate_gates(edges, std::move(tasks), job_gate))
        put(from, {job, only(index), task});
    if (std::ssize(children) >= most) {
        reached_by_failure_[job] = std::move(children);
        return;
    }
    for (GateChange& change : std::span{gate_changes_}.subspan(earlier_changes)) change.is_passed_on = true;
}

}  // namespace htcgrid::store
