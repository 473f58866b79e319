#include "libhtcgrid/model/task_groups.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>

#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/scheduler_options.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid {
namespace {

TaskGroup group_for(const JobDescription& job, const TaskSpec& task) {
    const SchedulerOptions options{task.qos.empty() ? job.qos : task.qos,
                                   task.constraint.empty() ? job.constraint : task.constraint,
                                   task.reservation.empty() ? job.reservation : task.reservation};
    return {.resources = overlay(job.resources, task.resources),
            .site = task.site.value_or(job.site),
            .own_allocation = job.gang || task.own_allocation.value_or(job.own_allocation),
            .priority = task.priority.value_or(job.priority),
            .throttle = task.throttle,
            .scheduler_options = options.text()};
}

/// Requests whose memory and time lie between the same powers of two have the same rough form.
Resources rough_form(const TaskGroup& group) {
    Resources rough = group.resources;
    if (group.own_allocation || rough.nodes > 1) return rough;
    rough.memory = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(rough.memory)));
    rough.time = Duration{std::bit_width(static_cast<std::uint64_t>(rough.time.count()))};
    return rough;
}

void for_each_request(const JobDescription& job, const std::function<void(const TaskSpec&)>& visit) {
    std::ranges::for_each(job.tasks, visit);
    if (job.varying_resources.empty()) return;
    const OwnSpecs specs{job};
    for_each_task(job, [&](const TaskValues& task) { visit(specs.request_of(task)); });
}

bool has_many_requests(const JobDescription& job) {
    std::set<Resources> requests;
    for_each_request(job, [&](const TaskSpec& task) {
        if (requests.size() <= most_exact_requests) requests.insert(overlay(job.resources, task.resources));
    });
    return requests.size() > most_exact_requests;
}

/// Groups that differ only in priority or throttle must end with the same request, so that they share a
/// queue.
void widen_to_largest(std::vector<TaskGroup>& groups) {
    std::map<Resources, std::pair<std::int64_t, Duration>> largest;
    for (const TaskGroup& group : groups) {
        auto& [memory, time] = largest[rough_form(group)];
        memory = std::max(memory, group.resources.memory);
        time = std::max(time, group.resources.time);
    }
    for (TaskGroup& group : groups)
        std::tie(group.resources.memory, group.resources.time) = largest.at(rough_form(group));
}

}  // namespace

Resources rounded_up(Resources request) {
    const auto round = [](std::int64_t amount) {
        constexpr int kept_bits = 3;
        const int bits = 64 - std::countl_zero(static_cast<std::uint64_t>(amount));
        const std::int64_t step = std::int64_t{1} << std::max(bits - kept_bits, 0);
        return (amount + step - 1) / step * step;
    };
    request.memory = round(request.memory);
    request.time = std::chrono::minutes{round(std::chrono::ceil<std::chrono::minutes>(request.time).count())};
    return request;
}

Grouping group_tasks(const JobDescription& job) {
    Grouping grouping;
    if (job.tasks.empty() && job.varying_resources.empty()) {
        grouping.groups.push_back(group_for(job, {}));
        grouping.groups.front().size = size_of(indices_of(job));
        return grouping;
    }
    const bool is_rough = has_many_requests(job);
    std::map<std::tuple<Resources, std::string, std::string, bool, int, std::string, std::size_t>,
             std::size_t>
        positions;
    for_each_request(job, [&](const TaskSpec& request) {
        const std::size_t task = grouping.group_of.size();
        TaskGroup wanted = group_for(job, request);
        wanted.first_task = task;
        const auto [entry, is_new] = positions.try_emplace(
            {is_rough ? rough_form(wanted) : wanted.resources, wanted.site, wanted.scheduler_options,
             wanted.own_allocation, wanted.priority, wanted.throttle, job.gang ? task : 0},
            grouping.groups.size());
        if (is_new) grouping.groups.push_back(wanted);
        TaskGroup& group = grouping.groups[entry->second];
        group.resources.memory = std::max(group.resources.memory, wanted.resources.memory);
        group.resources.time = std::max(group.resources.time, wanted.resources.time);
        ++group.size;
        grouping.group_of.push_back(entry->second);
    });
    if (is_rough) widen_to_largest(grouping.groups);
    return grouping;
}

}  // namespace htcgrid
