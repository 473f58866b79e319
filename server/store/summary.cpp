#include "server/store/summary.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/model/states.hpp"
#include "libhtcgrid/model/work.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/status.sql.hpp"
#include "schemas/summary.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr std::size_t most_followed_jobs = 256;
constexpr int most_followed_jobs_of_owner = 16;
constexpr int most_run_times = 2000;
constexpr int edges_per_node = 5;

struct Outline {
    bool has_edges = false;
    std::int64_t runs = 0;
    std::string site;
    std::optional<TaskIndex> first_tried;
    std::optional<TaskIndex> last_tried;
    std::optional<TaskIndex> last_index;
    std::optional<Duration> longest;
    std::optional<std::int64_t> peak_memory;
};

Outline read_outline(db::Connection& connection, JobId job) {
    Outline it;
    connection.run(sql::read_job_outline, job)
        .front()
        .read(it.has_edges, it.runs, it.site, it.first_tried, it.last_tried, it.last_index, it.longest,
              it.peak_memory);
    return it;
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
    }
}

/// Adds tasks to the graph, and returns the ranges of indices that it has added completely.
std::vector<IndexRange> add_nodes(db::Connection& connection, JobId job, int most,
                                  std::optional<TaskIndex> tail_end, JobGraph& graph) {
    std::vector<IndexRange> ranges;
    const auto take = [&](TaskIndex from, int count) {
        const std::vector<TaskStatus> tasks =
            read_bare_tasks(connection, job, {.from = from, .limit = count}).tasks;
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

std::shared_ptr<JobSummaries::Entry> JobSummaries::entry_for(const std::string& owner, JobId job) {
    const std::scoped_lock lock{mutex_};
    const auto known = std::ranges::find(entries_, job, &Entry::job);
    if (known != entries_.end()) {
        entries_.splice(entries_.begin(), entries_, known);
    } else {
        Entry& entry = *entries_.emplace_front(std::make_shared<Entry>());
        entry.owner = owner;
        entry.job = job;
        // One user's many jobs must not push out those of the others.
        int own = 0;
        entries_.remove_if(
            [&](const auto& other) { return other->owner == owner && ++own > most_followed_jobs_of_owner; });
        if (entries_.size() > most_followed_jobs) entries_.pop_back();
    }
    return entries_.front();
}

void JobSummaries::follow(db::Connection& connection, const std::string& owner, JobId job,
                          const std::function<void(const JobStatus&, Followers&)>& use) {
    check_own_job(connection, owner, job);  // Nobody else may hold up the owner's requests.
    const std::shared_ptr<Entry> entry = entry_for(owner, job);
    const std::scoped_lock lock{entry->mutex};
    connection.read_consistently([&] {
        const JobStatus status = job_status(connection, owner, job);
        // They are taken out, so that a failure cannot leave them half updated.
        Followers followers = std::exchange(entry->followers, {});
        const bool is_database_restored =
            followers.submitted != status.submitted || followers.version > status.version;
        if (is_database_restored) followers = {.submitted = status.submitted};
        followers.version = status.version;
        use(status, followers);
        entry->followers = std::move(followers);
    });
}

JobSummary JobSummaries::summary(db::Connection& connection, const std::string& owner, JobId job,
                                 const ErrorFileReader& read_error_file) {
    JobSummary summary;
    follow(connection, owner, job, [&](const JobStatus& status, Followers& followers) {
        const Outline outline = read_outline(connection, job);
        const SharedSpec shared = read_shared_spec(connection, {job});
        followers.failures.update(connection, status, read_error_file);
        const FailureGroups& failures = followers.failures.groups();
        summary = {.directory = shared.defaults.directory.value_or(""),
                   .site = outline.site,
                   .failures = failures.groups(),
                   .peak_memory = outline.peak_memory,
                   .longest = outline.longest,
                   .ungrouped = std::max<std::int64_t>(status.counts.failed - failures.size(), 0)};
        Work work = job_status_with_work(connection, owner, job).work.value_or(Work{});
        // A job that reports its progress may have got all its tasks later, with one command.
        if (status.progress && work.command.empty() && work.shell.empty())
            work = work_of_job(read_shared_spec(connection, {job, outline.last_index}));
        if (!status.workflow || status.progress)
            summary.command =
                work.shell.empty() ? work.command : std::vector<std::string>{"bash", "-c", work.shell};
        summary.command_label = work.command_label;
        add_run_times(connection, job, outline, summary);
    });
    return summary;
}

FailedTasks JobSummaries::failed_tasks(db::Connection& connection, const std::string& owner, JobId job,
                                       const std::string& group, const TaskQuery& query) {
    std::vector<TaskIndex> members;
    follow(connection, owner, job, [&](const JobStatus&, Followers& followers) {
        members = followers.failures.groups().members_of(group);
    });
    if (members.empty())
        fail(ErrorKind::not_found, "job {} has no such group of failures", number(job),
             Remedy{"read its summary again"});
    FailedTasks page;
    std::vector<TaskStatus> tasks;
    auto member = std::ranges::lower_bound(members, query.from);
    for (; member != members.end() && std::ssize(tasks) < query.limit; ++member)
        tasks.push_back({.index = *member});
    if (member != members.end()) page.next = *member;
    add_lines(connection, job, tasks);
    for (const TaskStatus& task : tasks) {
        page.indices.push_back(task.index);
        page.lines.push_back(task.line.value_or(""));
    }
    return page;
}

GroupedGraph JobSummaries::grouped_graph(db::Connection& connection, const std::string& owner, JobId job) {
    GroupedGraph graph;
    follow(connection, owner, job, [&](const JobStatus& status, Followers& followers) {
        graph = followers.graph.read(connection, status);
    });
    return graph;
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
