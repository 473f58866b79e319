#include "libhtcgrid/store/add_tasks.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {
namespace {

/// A request for an allocation of its own may be spread over nodes, or be packed where there is no scheduler.
void note_admission(TaskSpec& spec, const Resources& shared, const Demand& demand) {
    spec.own_allocation = demand.placement == Placement::own;
    if (demand.placement == Placement::own) spec.resources = difference(shared, demand.resources);
}

void write_details(db::Connection& connection, const TaskPlacement& place, const JobDescription& job,
                   const Admitted& admitted) {
    if (!job.parameters.empty())
        write_sweep(connection, place.job, {place.offset + 1, place.offset + indices_of(job).front().last},
                    job.parameters);
    DetailWriter writer{connection, place.job};
    const OwnSpecs specs{job};
    const bool has_lines = !job.lines.empty() || !job.commands.empty();
    std::size_t position = 0;
    const auto write_task = [&](const TaskValues& task) {
        if (specs.are_all_empty()) return writer.add_line(place.offset + task.index, task.name);
        TaskSpec spec = specs.of(task);
        if (!admitted.group_of.empty()) {
            const AdmittedGroup& own = admitted.groups[admitted.group_of[position++]];
            if (own.group.own_allocation || own.demand.placement == Placement::own)
                note_admission(spec, job.resources, own.demand);
        }
        if (has_lines) spec.name = task.name;
        if (!job.tasks.empty() || !is_absent(spec)) writer.add(place.offset + task.index, std::move(spec));
    };
    if (has_lines || !specs.are_all_empty()) for_each_task(job, write_task);
    for (const auto& [stage, index] : stage_tasks(job)) {
        writer.add(index,
                   stage_task_spec(stage, stage_arguments(job.staging.value_or(StagingOptions{}), stage)));
    }
    writer.flush();
}

void attach_files(Ledger& ledger, const TaskPlacement& place, const JobDescription& job) {
    // Each digest maps to the one task whose inline input it is, or else to 0.
    std::map<std::string, TaskIndex> files;
    for (const InputFile& input : job.inputs) files[input.digest] = 0;
    if (!job.stdin_digest.empty()) files[job.stdin_digest] = 0;
    for (TaskIndex index = place.offset; const TaskSpec& task : job.tasks) {
        ++index;
        const std::string own = task.inline_input ? task.inline_input->digest : "";
        for (const std::string& digest : digests_of(task)) {
            const bool is_own = digest == own && !files.contains(digest);
            files[digest] = is_own ? index : 0;
        }
    }
    if (files.empty()) return;
    using Entry = decltype(files)::value_type;
    const db::Rows missing =
        ledger.connection().run(sql::attach_files, place.job, ledger.find(place.job)->owner,
                                db::column(files, &Entry::first), db::column(files, &Entry::second));
    if (!missing.empty())
        refuse("no file with digest {} is stored", missing.front().next<std::string>(),
               Remedy{"upload it first"});
}

std::vector<Dependency> edges_into_tasks(db::Connection& connection, const TaskPlacement& place,
                                         const JobDescription& job) {
    std::vector<Dependency> edges = place.outer_edges;
    const NamedEdges named = named_edges(job, place.earlier);
    for (const auto* const list : {&job.edges, &named.within}) {
        for (const auto& [parent, child] : *list)
            edges.push_back({place.job, place.offset + parent, place.offset + child});
    }
    std::map<TaskIndex, Gate> earlier_gates;
    for (const auto& [parent, child] : named.from_earlier) {
        const auto [known, is_new] = earlier_gates.try_emplace(parent);
        if (is_new) known->second = gate_from_parent(task_state(connection, place.job, parent));
        edges.push_back({place.job, parent, place.offset + child, known->second});
    }
    for (const auto& [edge, is_lenient] : stage_edges(job))
        edges.push_back({place.job, edge.parent, edge.child, Gate::closed, is_lenient});
    if (job.final_task) edges.push_back({place.job, all_others, *job.final_task});
    return edges;
}

}  // namespace

TaskFeatures features_of(const JobDescription& tasks) {
    TaskFeatures features{
        .has_details =
            !tasks.lines.empty() || !tasks.commands.empty() || !tasks.tasks.empty() ||
            !stage_tasks(tasks).empty() || !tasks.varying_resources.empty() ||
            std::ranges::any_of(tasks.inputs, [](const InputFile& input) { return input.task.has_value(); }),
        .has_retries = tasks.retries > 0,
        .may_grow = tasks.max_memory > 0 || tasks.max_time > Duration{} || !tasks.varying_resources.empty()};
    for (const TaskSpec& task : tasks.tasks) {
        features.has_retries |= task.retries.value_or(0) > 0;
        features.may_grow |= task.max_memory || task.max_time;
        features.has_own_programs |=
            !task.command.empty() || !task.shell.empty() || task.wrapper || task.skip == true;
        features.is_workflow |= features.has_own_programs || !task.name.empty() || !task.outputs.empty();
    }
    return features;
}

SharedSpec admitted_shared_spec(const JobDescription& tasks, const Admitted& admitted) {
    SharedSpec shared = shared_spec_of(tasks);
    shared.programs = admitted.programs;
    if (admitted.group_of.empty()) note_admission(shared.defaults, {}, admitted.groups.front().demand);
    return shared;
}

void check_quota(db::Connection& connection, const std::string& owner, const JobDescription& tasks,
                 std::optional<std::int64_t> limit, bool is_child_job) {
    if (!limit) return;
    const std::int64_t count = size_of(indices_of(tasks)) + std::ssize(stage_tasks(tasks));
    std::int64_t total = 0;
    for (const sql::Query* const query : {&sql::raise_quota_counter, &sql::recount_quota_counter}) {
        connection.run(*query, owner, count).front().read(total);
        if (total <= *limit) return;
    }
    if (is_child_job &&
        connection.run(sql::count_tasks_before_child_job, owner).front().next<std::int64_t>() + count <=
            *limit)
        return;
    const std::string message = fmt::format(
        "you have {} that have not ended, this job has {}, and the limit for one user is {}: wait for some, "
        "or submit fewer",
        count_of(total - count, "task"), with_commas(count), with_commas(*limit));
    if (count > *limit) throw Error{ErrorKind::too_large, message};
    throw QuotaFull{ErrorKind::too_large, message};
}

void describe_tasks(Ledger& ledger, const TaskPlacement& place, const JobDescription& tasks,
                    const Admitted& admitted) {
    write_details(ledger.connection(), place, tasks, admitted);
    attach_files(ledger, place, tasks);
}

void add_tasks(Ledger& ledger, const TaskPlacement& place, const JobDescription& tasks,
               const Admitted& admitted) {
    const std::vector<Dependency> edges = edges_into_tasks(ledger.connection(), place, tasks);
    add_dependencies(ledger.connection(), place.job, edges);
    std::unordered_map<TaskIndex, Gate> gates;
    for (const Dependency& edge : edges) gates[edge.child] = std::max(gates[edge.child], edge.gate);
    JobRow& row = ledger.edit(place.job);
    if (!edges.empty()) row.has_edges = row.has_dependents = true;

    const auto add = [&](IndexRange range, Stage stage, int retries, std::size_t group) {
        const bool is_reused = std::ranges::binary_search(place.reused, range.first);
        range.first += place.offset;
        range.last += place.offset;
        const bool is_held = tasks.hold || (tasks.staging && tasks.staging->hold == stage);
        const auto own_gate = gates.find(range.first);
        const TaskLifecycle task{.state = is_held ? TaskState::held : TaskState::waiting,
                                 .retries = retries,
                                 .group = place.group_numbers.at(group)};
        if (is_reused)
            return ledger.add(
                {place.job, range, {.state = TaskState::done, .attempts = 1, .group = task.group}});
        const Gate gate = std::max(place.job_gate, own_gate == gates.end() ? Gate::open : own_gate->second);
        ledger.add({place.job, range, after_gate(task, gate)});
    };
    const bool are_all_alike = edges.empty() && admitted.group_of.empty() && place.reused.empty();
    std::size_t position = 0;
    for (const IndexRange& range : indices_of(tasks)) {
        if (are_all_alike) add(range, Stage::run, tasks.retries, 0);
        for (std::int64_t i = 0; !are_all_alike && i < size_of(range); ++i, ++position) {
            const int retries =
                tasks.tasks.empty() ? tasks.retries : tasks.tasks[position].retries.value_or(tasks.retries);
            add(only(index_at(range, i)), Stage::run, retries,
                admitted.group_of.empty() ? 0 : admitted.group_of[position]);
        }
    }
    for (const auto& [stage, index] : stage_tasks(tasks)) add(only(index), stage, tasks.retries, 0);
}

void add_dependencies(db::Connection& connection, JobId child_job, std::span<const Dependency> dependencies) {
    if (dependencies.empty()) return;
    connection.send(sql::add_dependencies, child_job, db::column(dependencies, &Dependency::parent_job),
                    db::column(dependencies, &Dependency::parent),
                    db::column(dependencies, &Dependency::child), db::column(dependencies, &Dependency::gate),
                    db::column(dependencies, &Dependency::is_lenient),
                    db::column(dependencies, &Dependency::needs_failure));
}

}  // namespace htcgrid::store
