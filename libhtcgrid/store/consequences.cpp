// What follows from the changes in a ledger: a job's failure limit or abort, its holds, and the fate of
// dependent tasks.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "libhtcgrid/model/graph.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/ledger.sql.hpp"
#include "schemas/parts.sql.hpp"

namespace htcgrid::store {

void Ledger::draw_consequences() {
    while (enforce_failure_limits() || lift_holds_after_faults() || move_gates() || move_final_gates() ||
           tell_of_ended_parts()) {
    }
}

void Ledger::settle() {
    draw_consequences();
    write_spans();
    write_lanes();
    write_jobs();
}

std::vector<const JobRow*> Ledger::settle_lazily() {
    draw_consequences();
    std::vector<const JobRow*> unwritten;
    for (const auto& [id, job] : jobs_) {
        if (job.is_dirty) unwritten.push_back(&job);
    }
    // How these stand in line is not in their row alone.
    const auto is_intricate = [](const JobRow* job) { return job->has_lanes || job->last_own_index; };
    if (std::ranges::none_of(unwritten, is_intricate)) return unwritten;
    settle();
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
    revise(
        job, {TaskState::held, TaskState::waiting, TaskState::ready},
        [](const Standing& task, Gate) { return after_wish(task, Wish::failure_limit); }, spared);
    wish(job, every_index, Wish::failure_limit);
    for (const JobId part : lock_parts(job, every_index)) {
        JobRow& row = edit(part);
        row.result = row.result.value_or(1);  // So that its own final node knows.
        stop_early(part, row.final_index);
    }
}

std::vector<JobId> Ledger::lock_parts(JobId job, const IndexRange& indices, bool ended_too) {
    if (!jobs_.at(job).has_parts) return {};
    auto parts =
        connection_.run(sql::list_parts, job, indices.first, indices.last, ended_too).first_column<JobId>();
    lock(parts);
    std::erase_if(parts, [&](JobId part) { return find(part) == nullptr; });
    return parts;
}

void Ledger::end_part(JobId job, TaskIndex index, std::optional<JobId> part, int result,
                      const std::string& problem) {
    lock({job});
    if (find(job) == nullptr) return;
    for (db::Row row : connection_.run(sql::end_part, job, index, part, result,
                                       problem.empty() ? std::nullopt : std::optional{problem})) {
        if (const bool had_unfolded = row.next<bool>(); had_unfolded) park(job, index, -1);
        revise_tasks(job, {index}, after_gate);
    }
}

bool Ledger::tell_of_ended_parts() {
    bool has_told = false;
    for (auto& [id, job] : jobs_) {
        const TaskState state = job.state();
        if (!job.parent_job || std::exchange(job.has_told_of_end, has_ended(state)) || !has_ended(state))
            continue;
        end_part(*job.parent_job, job.parent_index.value_or(0), id,
                 job.result.value_or(state == TaskState::done ? 0 : 1));
        has_told = true;
    }
    return has_told;
}

bool Ledger::move_final_gates() {
    bool has_moved = false;
    for (auto& [id, job] : jobs_) {
        const bool is_open = job.is_left_to_final();
        if (!job.final_index || std::exchange(job.is_final_gate_open, is_open) == is_open) continue;
        connection_.run(sql::set_final_gate, id, is_open ? Gate::open : Gate::closed);
        revise_tasks(id, {*job.final_index}, after_gate);
        has_moved = true;
    }
    return has_moved;
}

/// Nobody would release a job that has failed, and so it would never be cleaned up. After a failed stage-out
/// it must not be, since the clean-up would delete the only copy of the results.
bool Ledger::lift_holds_after_faults() {
    const auto release = [](const Standing& task, Gate gate) {
        return after_action(task, Action::release, gate);
    };
    bool lifted = false;
    for (auto& [id, job] : jobs_) {
        const auto fault = std::exchange(job.new_fault, std::nullopt);
        if (!fault || !job.last_own_index) continue;
        const TaskIndex last = *job.last_own_index;
        if (fault == Stage::stage_out) {
            revise_tasks(id, {index_of(Stage::clean_up, last)}, [](const Standing& task, Gate) {
                return has_ended(task.state) ? task : after_wish(task, Wish::failure_limit);
            });
            lifted = true;
        }
        if (job.counts.held == 0) continue;
        // One copy's fault is no reason to let the other copies go.
        fault == Stage::run
            ? revise_tasks(id, {index_of(Stage::stage_out, last), index_of(Stage::clean_up, last)}, release)
            : revise(id, {TaskState::held}, release);
        lifted = true;
    }
    return lifted;
}

bool Ledger::move_gates() {
    std::vector<GateChange> changes = std::exchange(gate_changes_, {});
    for (auto& [id, job] : jobs_) {
        const Gate gate = gate_behind(job.state());
        if (std::exchange(job.gate, gate) != gate && job.has_children)
            changes.push_back({id, only(whole_job), gate});
    }
    if (changes.empty()) return false;

    struct Children {
        std::vector<TaskIndex> indices;
        bool may_spread = false;  // A gate that opens goes no further than the next task.
    };
    std::map<JobId, Children> affected;
    std::vector<JobId> ids;
    for (db::Row row : connection_.run(
             sql::move_gates, db::column(changes, &GateChange::job),
             db::column(changes, [](const GateChange& change) { return change.indices.first; }),
             db::column(changes, [](const GateChange& change) { return change.indices.last; }),
             db::column(changes, &GateChange::gate), db::column(changes, &GateChange::is_passed_on))) {
        Children& children = affected[ids.emplace_back(row.next<JobId>())];
        children.indices.push_back(row.next<TaskIndex>());
        if (row.next<Gate>() != Gate::open) children.may_spread = true;
    }
    lock(std::move(ids));
    for (auto& [id, children] : affected) {
        if (find(id) == nullptr) continue;  // Purged meanwhile.
        if (std::ranges::count(children.indices, whole_job) > 0) {
            revise(id, {TaskState::cancelled, TaskState::waiting}, after_gate);
        } else if (children.may_spread) {
            revise_descendants(id, children.indices);
        } else {
            revise_tasks(id, std::move(children.indices), after_gate);
        }
    }
    return true;
}

/// Level by level, a failure at the head of a long chain would cost three statements a task.
void Ledger::revise_descendants(JobId job, std::span<const TaskIndex> roots) {
    std::vector<Edge> edges;
    struct Parent {
        TaskIndex index = 0;
        Gate gate = Gate::closed;
        bool is_lenient = false;
    };
    std::unordered_map<TaskIndex, std::vector<Parent>> parents;
    Gate job_gate = Gate::open;
    for (db::Row row : connection_.run(sql::read_edges_below, job, db::column(roots))) {
        Edge& edge = edges.emplace_back();
        row.read(edge.parent, edge.child);
        Parent& parent = parents[edge.child].emplace_back(Parent{edge.parent});
        row.read(parent.gate, parent.is_lenient, job_gate);
    }
    std::vector<TaskIndex> order = topological_order(edges);
    std::erase_if(order, [&](TaskIndex task) { return !parents.contains(task); });
    // A task with a parent that is not done is in no launcher's hands, and has a row to itself.
    std::unordered_map<TaskIndex, Standing> tasks;
    for (const auto& [span, gate] : take_around(job, order)) tasks[span.indices.last] = span.standing;

    const std::size_t earlier_changes = gate_changes_.size();
    for (const TaskIndex index : order) {
        Gate gate = job_gate;
        for (const auto& [parent, stored, is_lenient] : parents[index]) {
            const auto revised = tasks.find(parent);
            const Gate behind = revised == tasks.end() ? stored : gate_behind(revised->second.state);
            gate = std::max(gate, is_lenient && behind == Gate::broken ? Gate::open : behind);
        }
        Standing& task = tasks.at(index);
        const TaskState from = std::exchange(task, after_gate(task, gate)).state;
        put(from, {job, only(index), task});
    }
    for (GateChange& change : std::span{gate_changes_}.subspan(earlier_changes)) change.is_passed_on = true;
}

}  // namespace htcgrid::store
