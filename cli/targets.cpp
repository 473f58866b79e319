#include "cli/commands.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"

namespace htcgrid::cli {

Target resolve(api::Gateway& gateway, std::string_view text) {
    const std::string_view name = trim(text);
    const std::string_view job = name.substr(0, name.find('.'));
    if (lower_case(job) != "last") return parse_target(name);
    const auto newest = gateway.list(std::nullopt, 1, false);
    if (newest.empty())
        fail(ErrorKind::not_found, "you have no jobs, so there is no last one: submit one first");
    return parse_target(fmt::format("{}{}", number(newest.front().id), name.substr(job.size())));
}

TaskStatus task_status(api::Gateway& gateway, JobId job, TaskIndex index) {
    TaskPage page = gateway.tasks(job, {.from = index, .limit = 1});
    if (page.tasks.empty() || page.tasks.front().index != index) fail_no_such({job, index});
    return std::move(page.tasks.front());
}

}  // namespace htcgrid::cli
