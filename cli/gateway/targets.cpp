#include "cli/gateway/targets.hpp"

#include <fnmatch.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/own_task.hpp"
#include "workflow/campaign/agent_jobs.hpp"

namespace htcgrid::cli {

namespace {

std::optional<TaskIndex> find_node(api::Gateway& gateway, JobId job, std::string_view name) {
    for (std::optional<TaskIndex> next = 0; next;) {
        const TaskPage page = gateway.tasks(job, {.from = *next, .limit = limits::page_rows});
        const auto node =
            std::ranges::find_if(page.tasks, [&](const TaskStatus& task) { return task.line == name; });
        if (node != page.tasks.end()) return node->index;
        next = page.next;
    }
    return std::nullopt;
}

bool is_list_of_ranges(std::string_view text) {
    return text.find_first_not_of("0123456789,-") == std::string_view::npos &&
           text.find_first_of(",-") != std::string_view::npos;
}

template <class Number>
std::pair<Number, Number> parse_bounds(std::string_view range) {
    const std::size_t dash = range.find('-');
    const auto first = to_integer<Number>(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : to_integer<Number>(range.substr(dash + 1));
    if (!first || !last || *last < *first || *last == std::numeric_limits<std::int64_t>::max())
        refuse("{} is not a range such as 7-9, with the lower number first", quote(range));
    return {*first, *last};
}

std::vector<Selection> jobs_in_range(api::Gateway& gateway, std::string_view range) {
    const auto bounds = parse_bounds<std::int64_t>(range);
    if (bounds.first == bounds.second) return {{gateway.status(JobId{bounds.first}).id}};
    std::vector<Selection> jobs;
    for_each_job(gateway, JobId{bounds.second + 1}, false, [&](const JobStatus& job) {
        if (number(job.id) >= bounds.first) jobs.push_back({job.id});
        return number(job.id) > bounds.first;
    });
    if (jobs.empty())
        fail(ErrorKind::not_found, "you have no job in the range {}: 'htcgrid list' shows your jobs", range);
    std::ranges::reverse(jobs);
    return jobs;
}

Selection tasks_in_range(api::Gateway& gateway, JobId job, std::string_view range) {
    const auto [first, last] = parse_bounds<TaskIndex>(range);
    const TaskPage page = gateway.tasks(job, {.from = first, .limit = 1});
    if (page.tasks.empty() || page.tasks.front().index > last) fail_no_such({job, first});
    return {job, IndexRange{first, last}};
}

/// Returns the newest job that the user has submitted, skipping those that a task has submitted and
/// those that are parts of other jobs. Inside a task, that task's own submissions count too.
JobId newest_job(api::Gateway& gateway) {
    const std::optional<Target> own = own_task();
    const auto is_ours = [&](const std::optional<Target>& submitter) {
        return !submitter || (own && submitter->job == own->job && submitter->index == own->index);
    };
    for (auto page = gateway.list({}, 1, false); !page.empty();
         page = gateway.list(page.back().id, 100, false)) {
        for (const JobStatus& job : page) {
            // Only its key marks an allocation that release 0.1.0 has stored.
            const bool is_part =
                job.part_of || job.key.starts_with(workflow::campaign::allocation_key_prefix);
            if (is_ours(job.submitted_by) && !is_part) return job.id;
        }
    }
    fail(ErrorKind::not_found, "you have no jobs, so there is no last one", Remedy{"submit one first"});
}

}  // namespace

Target resolve_target(api::Gateway& gateway, std::string_view text) {
    std::string name{trim(text)};
    // A task may also be written as the schedulers write it, as in 7_3.
    if (name.find_first_not_of("0123456789_") == std::string::npos) std::ranges::replace(name, '_', '.');
    std::string job{name.substr(0, name.find('.'))};
    const std::string rest = name.substr(job.size());
    if (lower_case(job) == "last") job = std::to_string(number(newest_job(gateway)));
    const auto id = to_integer<std::int64_t>(job);
    if (id > 0 && rest.find_first_not_of("0123456789", 1) != std::string_view::npos &&
        gateway.status(JobId{id.value_or(0)}).workflow) {
        if (const auto index = find_node(gateway, JobId{id.value_or(0)}, rest.substr(1)))
            return {JobId{id.value_or(0)}, index};
        fail(ErrorKind::not_found, "job {0} has no task named {1}: 'htcgrid status {0} --tasks' lists them",
             job, quote(rest.substr(1)));
    }
    try {
        return parse_target(job.append(rest));
    } catch (const Error& error) {
        throw with_remedy(error, Remedy{"'last' stands for your newest job"});
    }
}

std::string describe_selection(const Selection& selection) {
    if (selection.is_single()) return describe(selection.target());
    return fmt::format("tasks {}.{}-{}", number(selection.job), selection.indices().first,
                       selection.indices().last);
}

std::vector<Selection> resolve_selections(api::Gateway& gateway, std::string_view text) {
    text = trim(text);
    std::vector<Selection> selections;
    if (is_list_of_ranges(text)) {
        for (const std::string_view range : split(text, ','))
            std::ranges::copy(jobs_in_range(gateway, range), std::back_inserter(selections));
        return selections;
    }
    if (const std::size_t dot = text.find('.');
        dot != std::string_view::npos && is_list_of_ranges(text.substr(dot + 1))) {
        const JobStatus job = gateway.status(resolve_target(gateway, text.substr(0, dot)).job);
        // A task may have a name such as 2030-01.
        if (!job.workflow || !find_node(gateway, job.id, text.substr(dot + 1))) {
            for (const std::string_view range : split(text.substr(dot + 1), ','))
                selections.push_back(tasks_in_range(gateway, job.id, range));
            return selections;
        }
    }
    const auto [job, index] = resolve_target(gateway, text);
    return {{job, index ? std::optional{only(*index)} : std::nullopt}};
}

std::vector<Target> resolve_targets(api::Gateway& gateway, std::string_view text) {
    std::vector<Target> targets;
    for (const Selection& selection : resolve_selections(gateway, text)) {
        if (selection.is_single()) {
            targets.push_back(selection.target());
            continue;
        }
        for_each_page(gateway, selection, std::nullopt, [&](const std::vector<TaskStatus>& tasks) {
            for (const TaskStatus& task : tasks) targets.push_back({selection.job, task.index});
        });
    }
    return targets;
}

void for_each_page(api::Gateway& gateway, const Selection& selection, std::optional<TaskState> state,
                   const std::function<void(const std::vector<TaskStatus>&)>& visit) {
    constexpr std::int64_t page_size = 5000;
    const IndexRange indices = selection.indices();
    const auto limit = static_cast<int>(std::min(page_size, size_of(indices)));
    for (std::optional<TaskIndex> next = indices.first; next && *next <= indices.last;) {
        TaskPage page = gateway.tasks(selection.job, {.from = *next, .limit = limit, .state = state});
        std::erase_if(page.tasks, [&](const TaskStatus& task) { return task.index > indices.last; });
        visit(page.tasks);
        next = page.next;
    }
}

bool has_name(const JobStatus& job, const std::string& pattern) {
    return job.name == pattern || ::fnmatch(pattern.c_str(), job.name.c_str(), 0) == 0;
}

TaskStatus task_status(api::Gateway& gateway, JobId job, TaskIndex index) {
    TaskPage page = gateway.tasks(job, {.from = index, .limit = 1});
    if (page.tasks.empty() || page.tasks.front().index != index) fail_no_such({job, index});
    return std::move(page.tasks.front());
}

}  // namespace htcgrid::cli
