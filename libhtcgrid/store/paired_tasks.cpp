#include "libhtcgrid/store/paired_tasks.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"

namespace htcgrid::store {
namespace {

constexpr TaskIndex most_compared = 20'000;

/// Returns the placeholders for the parameters that both jobs have, as in "{sample} {seed} ".
std::string common_parameters(const Placeholders& one, const Placeholders& other) {
    std::string text;
    for (const std::string& name : one.names) {
        if (std::ranges::count(other.names, name) > 0) text += fmt::format("{{{}}} ", name);
    }
    return text;
}

/// Lines that merely overlap, such as 2, 4, 8 after 1, 2, 4, are not the parent's in another order.
bool has_only_names_of(const std::map<std::string, TaskIndex>& parent_names, const JobDescription& job) {
    // The parent's further names have not been read.
    const bool may_have_more = std::ssize(parent_names) >= most_compared;
    std::set<std::string> seen;
    bool are_all_its = true;
    const auto visit = [&](const TaskValues& task) {
        are_all_its = are_all_its && (may_have_more || parent_names.contains(task.name)) &&
                      seen.insert(task.name).second;
    };
    for_each_task(job, visit, most_compared);
    return are_all_its;
}

}  // namespace

void check_same_order(db::Connection& connection, JobId parent, const JobDescription& job) {
    const Placeholders own = placeholders_of(job);
    const Placeholders parents = read_shared_spec(connection, {parent}).placeholders;
    const std::string pattern =
        job.replace.empty() && parents.replace.empty() ? common_parameters(own, parents) : "";
    // Without parameters, a task is known by its line or its name.
    const bool uses_names =
        job.parameters.empty() && parents.names.empty() && !(job.lines.empty() && job.tasks.empty());
    if (pattern.empty() && !uses_names) return;
    const auto values_of = [&](const Placeholders& placeholders, const TaskValues& task) {
        return uses_names ? task.name : placeholders.fill(pattern, {task.index, task.name});
    };

    // Values that several of the parent's tasks have identify none of them, and get the index 0.
    std::map<std::string, TaskIndex> index_by_values;
    const auto read_page = [&](const std::vector<StoredTask>& tasks) {
        for (const StoredTask& task : tasks) {
            if (task.shared->placeholders.names != parents.names || (uses_names && task.values.name.empty()))
                continue;
            const auto [entry, is_new] =
                index_by_values.try_emplace(values_of(parents, task.values), task.values.index);
            if (!is_new) entry->second = 0;
        }
    };
    std::vector<TaskSpan> spans = read_spans(connection, parent, 1, every_state, most_compared);
    std::erase_if(spans, [](const TaskSpan& span) { return span.indices.first > most_compared; });
    for (TaskSpan& span : spans) span.indices.last = std::min(span.indices.last, most_compared);
    TaskReader{connection, parent}.for_each_page(spans, read_page);
    if (uses_names && !has_only_names_of(index_by_values, job)) return;

    const auto check = [&](const TaskValues& task) {
        const auto twin = index_by_values.find(values_of(own, task));
        if (twin == index_by_values.end() || twin->second == 0 || twin->second == task.index ||
            task.index > spans.back().indices.last)
            return;
        refuse("{} would wait for task {}.{}, but its values are those of task {}.{}",
               describe_task(job, task), number(parent), task.index, number(parent), twin->second,
               Remedy{"give both jobs the same rows in the same order, or use --after"});
    };
    for_each_task(job, check, most_compared);
}

}  // namespace htcgrid::store
