#include "libhtcgrid/model/task_list.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/resource_text.hpp"
#include "libhtcgrid/model/sweep.hpp"
#include "libhtcgrid/model/task_arguments.hpp"

namespace htcgrid {

void for_each_task(const JobDescription& job, const std::function<void(const TaskValues&)>& visit,
                   std::int64_t most) {
    const Sweep sweep{job.parameters};
    const std::vector<std::string>& lines = job.lines.empty() ? job.commands : job.lines;
    TaskValues task;
    for (const IndexRange& range : indices_of(job)) {
        for (std::int64_t position = 0; position < size_of(range) && most-- > 0; ++position) {
            task.index = index_at(range, position);
            if (!job.parameters.empty()) task.name = sweep.values_at(position);
            if (!lines.empty()) task.name = lines.at(position);
            if (!job.tasks.empty()) task.name = job.tasks.at(position).name;
            visit(task);
        }
    }
}

void for_each_path(const JobDescription& job, const std::string& path,
                   const std::function<void(TaskIndex, const std::string&)>& visit, std::int64_t most) {
    const Placeholders placeholders = placeholders_of(job);
    const auto fill = [&](const TaskValues& task) {
        visit(task.index, placeholders.fill(path, {task.index, text_for(job, task)}));
    };
    for_each_task(job, fill, most);
}

std::string text_for(const JobDescription& job, const TaskValues& task) {
    return text_for(job.lines.empty() && job.parameters.empty() ? Placeholder::index : Placeholder::name,
                    task);
}

OwnSpecs::OwnSpecs(const JobDescription& job) : job_{job}, placeholders_{placeholders_of(job)} {
    for (const auto& [name, digest, executable, task] : job.inputs) {
        if (task) inputs_[*task].push_back({name, digest, executable});
    }
}

bool OwnSpecs::are_all_empty() const {
    return inputs_.empty() && job_.tasks.empty() && job_.varying_resources.empty();
}

TaskSpec OwnSpecs::request_of(const TaskValues& task) const {
    TaskSpec request;
    for (const auto& resource : job_.varying_resources) {
        const std::string text = placeholders_.fill(resource.second, {task.index, text_for(job_, task)});
        // An empty cell of a table asks for nothing.
        if (trim(text).empty()) continue;
        with_subject(
            [&] { return fmt::format("{}: {}", describe_task(job_, task), printable(resource.first)); },
            [&] { read_resource(request, resource.first, text); });
    }
    return request;
}

TaskSpec OwnSpecs::of(const TaskValues& task) const {
    TaskSpec own = job_.tasks.empty() ? request_of(task) : job_.tasks.at(task.index - 1);
    if (!own.shell.empty()) own.command = shell_arguments(std::exchange(own.shell, {}));
    if (const auto inputs = inputs_.find(task.index); inputs != inputs_.end())
        std::ranges::copy(inputs->second, std::back_inserter(own.inputs));
    return own;
}

std::string describe_task(const JobDescription& job, const TaskValues& task) {
    const std::string names =
        fmt::format("{}", fmt::join(placeholders_of(job).names, std::string_view{"\0", 1}));
    const std::string name = job.parameters.empty() ? task.name : describe_values(pair_up(names, task.name));
    return fmt::format("task {}{}", task.index, name.empty() ? "" : fmt::format(" ({})", quote(name)));
}

}  // namespace htcgrid
