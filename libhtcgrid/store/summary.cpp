#include "libhtcgrid/store/summary.hpp"

#include <algorithm>
#include <map>

#include "libhtcgrid/model/states.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/status.sql.hpp"
#include "schemas/summary.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr int most_failures = 5000;
constexpr std::size_t most_examples = 10;
constexpr int most_run_times = 2000;
constexpr int edges_per_node = 5;

struct Outline {
    bool has_edges = false;
    std::int64_t runs = 0;
    std::string site;
    std::optional<TaskIndex> first_tried;
    std::optional<TaskIndex> last_tried;
    std::optional<TaskIndex> last_index;
};

Outline read_outline(db::Connection& connection, JobId job) {
    Outline it;
    connection.run(sql::read_job_outline, job)
        .front()
        .read(it.has_edges, it.runs, it.site, it.first_tried, it.last_tried, it.last_index);
    return it;
}

/// Returns tasks with only their index, state and reason filled in.
std::vector<TaskStatus> bare_tasks(db::Connection& connection, JobId job, TaskIndex from,
                                   std::span<const TaskState> states, int limit) {
    std::vector<TaskStatus> tasks;
    for (const auto& [owning_job, indices, lifecycle] : read_spans(connection, job, from, states, limit)) {
        for (std::int64_t i = 0; i < size_of(indices) && std::ssize(tasks) < limit; ++i)
            tasks.push_back(
                {.index = index_at(indices, i), .state = lifecycle.state, .reason = lifecycle.reason});
    }
    return tasks;
}

std::vector<FailureGroup> group_by_cause(std::span<const TaskStatus> failed) {
    std::map<std::tuple<Reason, std::optional<int>, std::optional<int>>, FailureGroup> by_cause;
    for (const TaskStatus& task : failed) {
        const FailureGroup kind{task.reason.value_or(Reason::exit), task.exit_code, task.signal};
        FailureGroup& group =
            by_cause.try_emplace({kind.reason, kind.exit_code, kind.signal}, kind).first->second;
        ++group.tasks;
        if (group.examples.size() < most_examples) group.examples.push_back(task.index);
    }
    std::vector<FailureGroup> groups;
    groups.reserve(by_cause.size());
    for (auto& [cause, group] : by_cause) groups.push_back(std::move(group));
    std::ranges::stable_sort(groups, std::greater{}, &FailureGroup::tasks);
    return groups;
}

std::vector<FailureGroup> read_failures(db::Connection& connection, JobId job) {
    std::vector<TaskStatus> failed =
        bare_tasks(connection, job, 0, std::array{TaskState::failed}, most_failures);
    for (db::Row row : connection.run(sql::read_last_endings, job, db::column(failed, &TaskStatus::index))) {
        TaskStatus& task = failed.at(row.next<std::size_t>() - 1);
        Attempt last;
        row.read(last.reason, last.exit_code, last.signal);
        if (last.reason == Reason::exit) task.exit_code = last.exit_code;
        if (last.reason == Reason::signal) task.signal = last.signal;
    }
    return group_by_cause(failed);
}

/// Cuts the indices into `count` ranges of about the same length.
std::vector<IndexRange> cut_evenly(TaskIndex first, TaskIndex last, int count) {
    const std::int64_t length = std::int64_t{last} - first + 1;
    std::vector<IndexRange> ranges;
    ranges.reserve(count);
    for (int i = 0; i < count; ++i) {
        ranges.push_back({static_cast<TaskIndex>(first + length * i / count),
                          static_cast<TaskIndex>(first + length * (i + 1) / count - 1)});
    }
    return ranges;
}

void add_run_times(db::Connection& connection, JobId job, const Outline& outline, JobSummary& summary) {
    if (!outline.first_tried || !outline.last_tried) return;
    const int stretches = outline.runs <= most_run_times ? 1 : 200;
    const auto ranges = cut_evenly(*outline.first_tried, *outline.last_tried, stretches);
    for (db::Row row : connection.run(sql::sample_successes, job, db::column(ranges, &IndexRange::first),
                                      db::column(ranges, &IndexRange::last), most_run_times / stretches)) {
        summary.run_times.push_back(row.next<Duration>());
        summary.peak_memory = std::max(summary.peak_memory, row.next<std::optional<std::int64_t>>());
    }
}

/// Adds tasks to the graph, and returns the ranges of indices that it has added completely.
std::vector<IndexRange> add_nodes(db::Connection& connection, JobId job, int most,
                                  std::optional<TaskIndex> tail_end, JobGraph& graph) {
    std::vector<IndexRange> ranges;
    const auto take = [&](TaskIndex from, int count) {
        const std::vector<TaskStatus> tasks = bare_tasks(connection, job, from, every_state, count);
        for (const TaskStatus& task : tasks)
            graph.nodes.push_back({.index = task.index, .state = task.state});
        if (!tasks.empty()) ranges.push_back({from, tasks.back().index});
    };
    const int tail = tail_end ? most / 2 : 0;
    take(0, most - tail);
    if (tail_end && !ranges.empty() && ranges.front().last < *tail_end)
        take(std::max(*tail_end - tail, ranges.front().last) + 1, tail);
    return ranges;
}

void add_names(db::Connection& connection, JobId job, std::vector<GraphNode>& nodes) {
    for (db::Row row : connection.run(sql::read_task_names, job, db::column(nodes, &GraphNode::index))) {
        GraphNode& node = *std::ranges::lower_bound(nodes, row.next<TaskIndex>(), {}, &GraphNode::index);
        row.read(node.name);
    }
}

}  // namespace

JobSummary job_summary(db::Connection& connection, const std::string& owner, JobId job) {
    JobSummary summary;
    connection.read_consistently([&] {
        const JobStatus status = job_status(connection, owner, job);
        const Outline outline = read_outline(connection, job);
        const SharedSpec shared = read_shared_spec(connection, {job});
        summary = {.directory = shared.defaults.directory.value_or(""), .site = outline.site};
        const Work work = job_status_with_work(connection, owner, job).work.value_or(Work{});
        if (!status.workflow)
            summary.command =
                work.shell.empty() ? work.command : std::vector<std::string>{"bash", "-c", work.shell};
        summary.failures = read_failures(connection, job);
        add_run_times(connection, job, outline, summary);
    });
    return summary;
}

JobGraph job_graph(db::Connection& connection, const std::string& owner, JobId job, int most_nodes) {
    JobGraph graph;
    connection.read_consistently([&] {
        graph = {};
        const bool is_too_large = job_status(connection, owner, job).counts.total() > most_nodes;
        const Outline outline = read_outline(connection, job);
        if (!outline.has_edges) return;
        const std::vector<IndexRange> ranges =
            add_nodes(connection, job, most_nodes, is_too_large ? outline.last_index : std::nullopt, graph);
        add_names(connection, job, graph.nodes);
        const int most_edges = edges_per_node * most_nodes;
        for (db::Row row :
             connection.run(sql::read_edges_between, job, db::column(graph.nodes, &GraphNode::index),
                            db::column(ranges, &IndexRange::first), db::column(ranges, &IndexRange::last),
                            most_edges + 1)) {
            Edge& edge = graph.edges.emplace_back();
            row.read(edge.parent, edge.child);
        }
        graph.is_whole = !is_too_large && std::ssize(graph.edges) <= most_edges;
        if (std::ssize(graph.edges) > most_edges) graph.edges.pop_back();
    });
    return graph;
}

}  // namespace htcgrid::store
