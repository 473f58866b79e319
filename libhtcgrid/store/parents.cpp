#include "libhtcgrid/store/parents.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/store/paired_tasks.hpp"
#include "libhtcgrid/store/status.hpp"

namespace htcgrid::store {
namespace {

void lock_parents(Ledger& ledger, JobId child, const JobDescription& job) {
    std::vector<JobId> parents = job.after_each;
    for (const auto* const list : {&job.after, &job.after_any, &job.after_failure})
        std::ranges::transform(*list, std::back_inserter(parents), &Target::job);
    ledger.lock(parents);
    for (const JobId parent : parents) {
        const JobRow* const row = ledger.find(parent);
        if (row == nullptr || row->owner != ledger.find(child)->owner || parent == child)
            fail_no_such({parent});
        ledger.edit(parent).has_dependents = true;
    }
}

/// Only one edge from a parent is stored, so the strictest conditions come first.
std::vector<Dependency> edges_into_job(Ledger& ledger, const JobDescription& job) {
    std::vector<Dependency> edges;
    const auto add = [&](const Target& parent, Condition condition) {
        const TaskState state = parent.index ? task_state(ledger.connection(), parent.job, *parent.index)
                                             : ledger.find(parent.job)->state();
        edges.push_back({parent.job, parent.index.value_or(whole_job), whole_job,
                         gate_from_parent(state, condition), condition == Condition::any_end,
                         condition == Condition::failure});
    };
    for (const Target& parent : job.after) add(parent, Condition::success);
    for (const Target& parent : job.after_failure) {
        const auto is_it = [&](const Target& other) {
            return other.job == parent.job && other.index == parent.index;
        };
        if (std::ranges::any_of(job.after, is_it))
            refuse("the job would wait for {} both to succeed and to fail", to_string(parent));
        add(parent, Condition::failure);
    }
    for (const Target& parent : job.after_any) add(parent, Condition::any_end);
    return edges;
}

void add_edges_for_each_task(Ledger& ledger, JobId parent, const JobDescription& job,
                             std::vector<Dependency>& edges) {
    check_same_order(ledger.connection(), parent, job);
    const std::vector<TaskSpan> spans =
        read_spans(ledger.connection(), parent, 0, every_state, highest_index);
    for (const IndexRange& range : indices_of(job)) {
        for (std::int64_t position = 0; position < size_of(range); ++position) {
            const TaskIndex index = index_at(range, position);
            const auto span = std::ranges::lower_bound(spans, index, {},
                                                       [](const TaskSpan& one) { return one.indices.last; });
            if (span != spans.end() && contains(span->indices, index)) {
                edges.push_back({parent, index, index, gate_from_parent(span->lifecycle.state)});
            } else {
                edges.push_back({parent, whole_job, index, gate_from_parent(ledger.find(parent)->state())});
            }
        }
    }
}

}  // namespace

void add_parents(Ledger& ledger, const JobDescription& job, TaskPlacement& place) {
    lock_parents(ledger, place.job, job);
    const std::vector<Dependency> edges = edges_into_job(ledger, job);
    add_dependencies(ledger.connection(), place.job, edges);
    for (const Dependency& edge : edges) place.job_gate = std::max(place.job_gate, edge.gate);
    for (const JobId parent : job.after_each) add_edges_for_each_task(ledger, parent, job, place.outer_edges);
}

}  // namespace htcgrid::store
