#include "libhtcgrid/store/resume.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/keys.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/resume.sql.hpp"

namespace htcgrid::store {
namespace {

std::vector<EarlierResult> read_earlier_results(db::Connection& connection, JobId job,
                                                const JobDescription& later) {
    // The tasks that one of these has added would be missing if it did not run.
    const auto adding = connection.run(sql::read_adding_tasks, job).first_column<TaskIndex>();
    const std::set<TaskIndex> adders{adding.begin(), adding.end()};
    std::vector<EarlierResult> results;
    TaskReader reader{connection, job};
    const auto read_page = [&](const std::vector<StoredTask>& tasks) {
        const auto index_of = [](const StoredTask& task) { return task.values.index; };
        for (db::Row row : connection.run(sql::read_whole_results, job, db::column(tasks, index_of))) {
            const auto index = row.next<TaskIndex>();
            if (adders.contains(index)) continue;
            const StoredTask& task = *std::ranges::lower_bound(tasks, index, {}, index_of);
            EarlierResult result = identify_work(later, *task.shared, reader.resolved(task), index);
            row.read(result.attempt, result.started);
            results.push_back(result);
        }
    };
    reader.for_each_page(read_spans(connection, job, 0, std::array{TaskState::done}, highest_index),
                         read_page);
    return results;
}

EarlierJob read_earlier_job(db::Connection& connection, const std::string& owner, JobId id,
                            const JobDescription& later) {
    const JobStatus status = job_status(connection, owner, id);
    // Its unfinished tasks would run beside their twins in the new job, and write the same files.
    if (!has_ended(status.state))
        fail(ErrorKind::conflict, "job {} is still {}", number(id), name_of(status.state),
             Remedy{"wait for it or cancel it before you resume it"});
    if (status.counts.done > limits::lines_per_job)
        fail(ErrorKind::too_large, "the limit for a job to resume is {} done tasks",
             with_commas(limits::lines_per_job), Remedy{"use 'htcgrid retry'"});
    EarlierJob job{.results = read_earlier_results(connection, id, later)};
    for (db::Row row : connection.run(sql::read_earlier_sources, id)) {
        row.read(job.submitted);
        job.sources = parse_sources(row.next<std::string>());
    }
    for (db::Row row : connection.run(sql::read_edges_within_job, id)) {
        Edge& edge = job.edges.emplace_back();
        row.read(edge.parent, edge.child);
    }
    return job;
}

/// A result that a parent has itself taken from an earlier job keeps the time at which it really ran.
Timestamp end_of_parent(db::Connection& connection, const std::string& owner, const Target& parent,
                        Condition condition) {
    const TaskState of_job = job_status(connection, owner, parent.job).state;
    const TaskState state = parent.index ? task_state(connection, parent.job, *parent.index) : of_job;
    if (gate_from_parent(state, condition) != Gate::open) return Timestamp::max();
    return connection
        .run(sql::read_last_end, parent.job, parent.index.value_or(0), parent.index.value_or(highest_index))
        .front()
        .next<std::optional<Timestamp>>()
        .value_or(Timestamp::max());
}

/// When the tasks of a job of `after_each` have ended.
struct ParentTasks {
    Timestamp whole_job;
    std::vector<TaskSpan> spans;
    std::unordered_map<TaskIndex, Timestamp> successes{};

    [[nodiscard]] Timestamp end_for(TaskIndex index) const {
        const auto span =
            std::ranges::lower_bound(spans, index, {}, [](const TaskSpan& one) { return one.indices.last; });
        if (span == spans.end() || !contains(span->indices, index)) return whole_job;
        const auto success = successes.find(index);
        return span->lifecycle.state == TaskState::done && success != successes.end() ? success->second
                                                                                      : Timestamp::max();
    }
};

ParentTasks read_parent_tasks(db::Connection& connection, const std::string& owner, JobId job) {
    ParentTasks parent{end_of_parent(connection, owner, {job}, Condition::success),
                       read_spans(connection, job, 0, every_state, highest_index)};
    for (db::Row row : connection.run(sql::read_ends_of_successes, job)) {
        Timestamp& latest = parent.successes[row.next<TaskIndex>()];
        latest = std::max(latest, row.next<Timestamp>());
    }
    return parent;
}

/// Stored files never change, so both jobs can have the same one.
void link_in_store(const std::string& from, const std::string& to) {
    const fs::path target = path_in_store(to);
    if (!fs::exists(target.parent_path())) {
        make_private_directory(target.parent_path());
        sync_directory_of(target.parent_path());
    }
    std::error_code error;
    fs::remove(target, error);
    fs::create_hard_link(path_in_store(from), target, error);
    if (error) fail_on_file("take the earlier output", from, error.value());
}

}  // namespace

std::vector<ReusedResult> find_reusable_results(db::Connection& connection, const std::string& owner,
                                                const JobDescription& job, JobId earlier) {
    EarlierJob before = read_earlier_job(connection, owner, earlier, job);
    Timestamp common_end = Timestamp::min();
    for (const auto& [parents, condition] : {std::pair{&job.after, Condition::success},
                                             {&job.after_any, Condition::any_end},
                                             {&job.after_failure, Condition::failure}}) {
        for (const Target& parent : *parents)
            common_end = std::max(common_end, end_of_parent(connection, owner, parent, condition));
    }
    std::vector<ParentTasks> each;
    each.reserve(job.after_each.size());
    for (const JobId parent : job.after_each) each.push_back(read_parent_tasks(connection, owner, parent));
    return match_results(job, std::move(before), [&](TaskIndex index) {
        Timestamp end = common_end;
        for (const ParentTasks& parent : each) end = std::max(end, parent.end_for(index));
        return end;
    });
}

void copy_results(Ledger& ledger, JobId job, JobId earlier, std::span<const ReusedResult> reused) {
    constexpr std::size_t page_size = 2000;
    ledger.lock({earlier});
    db::Connection& connection = ledger.connection();
    std::string last_link;
    while (!reused.empty()) {
        const std::span page = reused.first(std::min(reused.size(), page_size));
        reused = reused.subspan(page.size());
        const db::Parameter earlier_indices = db::column(page, &ReusedResult::earlier_index);
        if (ledger.find(earlier) == nullptr ||
            connection.run(sql::read_whole_results, earlier, earlier_indices).size() != std::ssize(page))
            fail(ErrorKind::conflict, "results of job {} have just been purged", number(earlier),
                 Remedy{"submit the job again"});
        for (db::Row row :
             connection.run(sql::copy_results, job, earlier, db::column(page, &ReusedResult::index),
                            earlier_indices, db::column(page, &ReusedResult::attempt))) {
            const auto from = row.next<std::string>();
            row.read(last_link);
            link_in_store(from, last_link);
        }
    }
    if (!last_link.empty()) sync_directory_of(path_in_store(last_link));
}

}  // namespace htcgrid::store
