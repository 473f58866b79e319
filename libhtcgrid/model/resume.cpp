#include "libhtcgrid/model/resume.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "libhtcgrid/model/graph.hpp"
#include "libhtcgrid/model/source_names.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/task_names.hpp"
#include "libhtcgrid/model/work_digest.hpp"

namespace htcgrid {
namespace {

/// A file's time can be early by a tick of the kernel's clock, and a task's start is recorded a little late.
constexpr Duration file_time_lag = std::chrono::milliseconds{20};

/// Knows since when each of a job's source files has been as it is now. A task that started later than that
/// has used the present version.
class SourceChanges {
public:
    SourceChanges(const JobDescription& job, const EarlierJob& earlier) : job_{job} {
        std::map<std::string_view, std::string_view> before;
        for (const SourceFile& source : earlier.sources) before[source.name] = source.digest;
        for (const SourceFile& source : job.sources) {
            listed_.insert(source.name);
            const auto known = before.find(source.name);
            // If a file is older than the earlier job, or is found on the PATH, its name may now lead to
            // another file, whose time says nothing.
            const bool was_edited =
                source.changed > earlier.submitted && source.name.find_first_of("./<") != std::string::npos;
            const Timestamp time = source.changed ? *source.changed + file_time_lag : Timestamp::max();
            if (known == before.end() || known->second != source.digest) {
                changes_[source.name] = {known == before.end() || was_edited ? time : Timestamp::max()};
            } else if (source.changed > earlier.submitted) {
                // It may have been edited and restored, and a task may have run the edit.
                changes_[source.name] = {time};
            }
        }
        // A file that has gone matters only to the tasks that still name it.
        for (const SourceFile& source : earlier.sources) {
            if (listed_.insert(source.name).second)
                changes_[source.name] = {.time = Timestamp::max(), .is_named = true};
        }
    }

    /// The time of the last change among the files that the task names.
    Timestamp of_task(const TaskSpec& task) {
        Timestamp latest = Timestamp::min();
        if (changes_.empty()) return latest;
        search_.on_source = [&](const NamedSource& source) {
            const auto change = changes_.find(source.listed_name(job_.directory));
            if (change == changes_.end()) return;
            change->second.is_named = true;
            latest = std::max(latest, change->second.time);
        };
        search_.in_task(task, task.directory.value_or(""), true);
        return latest;
    }

    /// A file that no task was seen to name may matter to all of them.
    [[nodiscard]] Timestamp of_unnamed_files() const {
        Timestamp latest = Timestamp::min();
        for (const auto& [name, change] : changes_) {
            if (!change.is_named) latest = std::max(latest, change.time);
        }
        return latest;
    }

private:
    struct Change {
        Timestamp time;
        bool is_named = false;
    };

    const JobDescription& job_;
    std::set<std::string> listed_;

    std::map<std::string, Change> changes_;
    SourceSearch search_{
        shell_variables(job_.environment,
                        job_.environment.contains("PATH") ? job_.environment.at("PATH") : ""),
        [this](const NamedSource& source) { return listed_.contains(source.listed_name(job_.directory)); }};
};

using Parents = std::map<TaskIndex, std::set<TaskIndex>>;

Parents parents_by_child(std::span<const Edge> edges) {
    Parents parents;
    for (const auto& [parent, child] : edges) parents[child].insert(parent);
    return parents;
}

/// A task keeps its result only if it has the same parents as before, and they keep theirs.
void drop_descendants(const JobDescription& job, std::span<const Edge> earlier_edges,
                      std::vector<ReusedResult>& reused) {
    std::vector<Edge> edges = named_edges(job, {}).within;
    edges.insert(edges.end(), job.edges.begin(), job.edges.end());
    if (edges.empty() && earlier_edges.empty()) return;
    Parents parents = parents_by_child(edges);
    Parents earlier_parents = parents_by_child(earlier_edges);
    std::map<TaskIndex, TaskIndex> kept;
    for (const ReusedResult& one : reused) {
        if (parents.contains(one.index) == earlier_parents.contains(one.earlier_index))
            kept[one.index] = one.earlier_index;
    }
    for (const TaskIndex index : topological_order(edges)) {
        if (!kept.contains(index)) continue;
        std::set<TaskIndex> as_before;
        for (const TaskIndex parent : parents[index])
            as_before.insert(kept.contains(parent) ? kept[parent] : -1);
        if (as_before != earlier_parents[kept[index]]) kept.erase(index);
    }
    std::erase_if(reused, [&](const ReusedResult& one) { return !kept.contains(one.index); });
}

TaskDigest shorten_digest(std::string_view digest) {
    constexpr int digits = 16;
    TaskDigest numbers;
    std::from_chars(digest.begin(), digest.begin() + digits, numbers.first, digits);
    std::from_chars(digest.begin() + digits, digest.begin() + digits + digits, numbers.second, digits);
    return numbers;
}

}  // namespace

EarlierResult identify_work(const JobDescription& job, const SharedSpec& shared, TaskSpec task,
                            TaskIndex index) {
    // A sweep over the number of cores compares what they give.
    const bool counts_cores = std::ranges::any_of(job.varying_resources, [](const auto& resource) {
        return resource.first != "memory" && resource.first != "time";
    });
    std::size_t source_paths = 0;
    for (const std::string& path : task.source_paths) source_paths += std::hash<std::string>{}(path);
    return {.digest = shorten_digest(digest_of_task(shared, std::move(task), index, counts_cores)),
            .source_paths = source_paths,
            .index = index};
}

std::vector<ReusedResult> match_results(const JobDescription& job, EarlierJob earlier,
                                        const std::function<Timestamp(TaskIndex)>& parents_end) {
    std::ranges::stable_sort(earlier.results, {}, &EarlierResult::digest);
    // At the first of some results with the same digest, this counts how many of them have been matched.
    std::vector<std::int32_t> taken(earlier.results.size());
    SourceChanges changes{job, earlier};
    const SharedSpec shared = shared_spec_of(job);
    const OwnSpecs specs{job};
    std::vector<ReusedResult> reused;
    std::vector<Timestamp> starts;
    for_each_task(job, [&](const TaskValues& task) {
        TaskSpec spec = resolve(shared, specs.of(task), task).spec;
        const Timestamp last_change = std::max(changes.of_task(spec), parents_end(task.index));
        // What a wrapper runs is known only when it starts.
        if (spec.wrapper || task.index == job.final_task) return;
        const EarlierResult work = identify_work(job, shared, std::move(spec), task.index);
        const auto same = std::ranges::equal_range(earlier.results, work.digest, {}, &EarlierResult::digest);
        if (same.empty()) return;
        const std::int32_t position = taken[same.begin() - earlier.results.begin()]++;
        if (position >= std::ssize(same)) return;
        const EarlierResult& result = same[position];
        // A path that only the earlier task has declared cannot be compared.
        if (result.source_paths != 0 && result.source_paths != work.source_paths) return;
        if (result.started <= last_change) return;
        reused.push_back({task.index, result.index, result.attempt});
        starts.push_back(result.started);
    });
    const Timestamp common_change = changes.of_unnamed_files();
    std::vector<ReusedResult> unchanged;
    for (std::size_t position = 0; position < reused.size(); ++position) {
        if (starts[position] > common_change) unchanged.push_back(reused[position]);
    }
    drop_descendants(job, earlier.edges, unchanged);
    return unchanged;
}

}  // namespace htcgrid
