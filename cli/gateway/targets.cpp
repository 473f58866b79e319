#include "cli/gateway/targets.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/own_task.hpp"
#include "workflow/campaign_report.hpp"

namespace htcgrid::cli {

namespace {

TaskIndex find_node(api::Gateway& gateway, JobId job, std::string_view name) {
    for (std::optional<TaskIndex> next = 0; next;) {
        const TaskPage page = gateway.tasks(job, {.from = *next, .limit = limits::page_rows});
        const auto node =
            std::ranges::find_if(page.tasks, [&](const TaskStatus& task) { return task.line == name; });
        if (node != page.tasks.end()) return node->index;
        next = page.next;
    }
    fail(ErrorKind::not_found, "job {0} has no task named {1}: 'htcgrid status {0} --tasks' lists them",
         number(job), quote(name));
}

/// Returns the newest job that the user has submitted, skipping those that a task or a campaign has
/// submitted. Inside a task, that task's own submissions count too.
JobId newest_job(api::Gateway& gateway) {
    const std::optional<Target> own = own_task();
    const auto is_ours = [&](const std::optional<Target>& submitter) {
        return !submitter || (own && submitter->job == own->job && submitter->index == own->index);
    };
    for (auto page = gateway.list({}, 1, false); !page.empty();
         page = gateway.list(page.back().id, 100, false)) {
        for (const JobStatus& job : page) {
            if (is_ours(job.submitted_by) && !job.key.starts_with(campaign_allocation_key_prefix))
                return job.id;
        }
    }
    fail(ErrorKind::not_found, "you have no jobs, so there is no last one: submit one first");
}

}  // namespace

Target resolve_target(api::Gateway& gateway, std::string_view text) {
    const std::string_view name = trim(text);
    std::string job{name.substr(0, name.find('.'))};
    const std::string_view rest = name.substr(job.size());
    if (lower_case(job) == "last") job = std::to_string(number(newest_job(gateway)));
    const auto id = to_integer<std::int64_t>(job);
    if (id > 0 && rest.find_first_not_of("0123456789", 1) != std::string_view::npos &&
        gateway.status(JobId{id.value_or(0)}).workflow)
        return {JobId{id.value_or(0)}, find_node(gateway, JobId{id.value_or(0)}, rest.substr(1))};
    return parse_target(job.append(rest));
}

TaskStatus task_status(api::Gateway& gateway, JobId job, TaskIndex index) {
    TaskPage page = gateway.tasks(job, {.from = index, .limit = 1});
    if (page.tasks.empty() || page.tasks.front().index != index) fail_no_such({job, index});
    return std::move(page.tasks.front());
}

}  // namespace htcgrid::cli
