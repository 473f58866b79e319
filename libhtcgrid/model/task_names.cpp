#include "libhtcgrid/model/task_names.hpp"

#include <unordered_map>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

NamedEdges named_edges(const JobDescription& job, const EarlierTasks& earlier) {
    std::unordered_map<std::string_view, TaskIndex> numbers;
    for (TaskIndex number = 0; const TaskSpec& task : job.tasks) {
        ++number;
        if (task.name.empty()) continue;
        if (earlier.contains(task.name))
            refuse("the job already has a task named {}", quote(task.name), Remedy{"rename it"});
        if (!numbers.emplace(task.name, number).second)
            refuse("tasks {} and {} are both named {}", numbers[task.name], number, quote(task.name),
                   Remedy{"rename one"});
    }
    NamedEdges edges;
    for (TaskIndex number = 0; const TaskSpec& task : job.tasks) {
        ++number;
        for (const std::string& name : task.after) {
            if (const auto parent = numbers.find(name); parent != numbers.end()) {
                edges.within.push_back({parent->second, number});
            } else if (const auto older = earlier.find(name); older != earlier.end()) {
                edges.from_earlier.push_back({older->second, number});
            } else {
                refuse("{} comes after {}, but no task has that name", describe_task(job, number - 1),
                       quote(name));
            }
        }
    }
    return edges;
}

std::set<std::string_view> names_in(const JobDescription& job) {
    std::set<std::string_view> names;
    for (const TaskSpec& task : job.tasks) {
        if (!task.name.empty()) names.insert(task.name);
        names.insert(task.after.begin(), task.after.end());
    }
    return names;
}

EarlierTasks assumed_earlier_tasks(const JobDescription& job) {
    EarlierTasks assumed;
    for (const std::string_view name : names_in(job)) assumed.emplace(name, 0);
    for (const TaskSpec& task : job.tasks) assumed.erase(task.name);
    return assumed;
}

std::string describe_task(const JobDescription& job, std::size_t position) {
    const std::string& name = job.tasks.at(position).name;
    return fmt::format("task {}{}", position + 1, name.empty() ? "" : fmt::format(" ({})", quote(name)));
}

}  // namespace htcgrid
