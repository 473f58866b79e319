// The commands cancel, hold, release, retry, update and purge.
#include <map>

#include <fmt/core.h>

#include "cli/commands/job_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "cli/submission/environment.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/json/admin.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "workflow/farm/gaps.hpp"

namespace htcgrid::cli {
namespace {

using namespace std::chrono_literals;

/// Waits until the launchers have stopped the job's tasks, so that the next command finds them cancelled or
/// held, and their processes gone.
void await_launchers(api::Gateway& gateway, JobId id) {
    const auto deadline = Clock::now() + 15s;
    JobStatus job = gateway.status(id);
    while (job.stopping > 0 && Clock::now() < deadline) {
        job = gateway.wait({.jobs = {id}, .until = api::Until::change, .version = job.version, .timeout = 1s})
                  .at(0);
    }
    if (job.stopping > 0) {
        note(fmt::format("{} of job {} will stop once a launcher answers.", count_of(job.stopping, "task"),
                         number(id)));
    }
}

bool is_intervention(const ActionCommand& command) {
    return command.users.is_set() || command.reason;
}

std::string describe_action(const ActionCommand& command, const Selection& selection, std::int64_t tasks,
                            bool changes_job) {
    const std::string_view action = command.action;
    const Target target = selection.target();
    if (tasks == 0 && is_intervention(command) && action != "cancel") {
        return fmt::format(action == "hold" ? fmt::runtime("Held: {}, which has no task waiting to start.")
                                            : fmt::runtime("No administrator holds {} now."),
                           describe(target));
    }
    if (tasks == 0 && !changes_job)
        return fmt::format("Nothing to {} in {}; see 'htcgrid why {}'.", action,
                           describe_selection(selection), to_string(target));
    const std::map<std::string_view, std::string_view> past_tense{
        {"cancel", "Cancelled"},   {"hold", "Held"},      {"release", "Released"},
        {"retry", "Queued again"}, {"update", "Updated"}, {"purge", "Purged"}};
    if (target.index) return fmt::format("{}: {}.", past_tense.at(action), describe(target));
    if (tasks == 0)
        return fmt::format("{}: the {}{}.", past_tense.at(action), action == "update" ? "" : "open ",
                           describe(target));
    return fmt::format("{}: {} of {}.", past_tense.at(action), count_of(tasks, "task"), describe(target));
}

/// A farm that has ended no longer collects results. This returns what its user must do after a retry.
std::map<JobId, std::string> advice_for_farms(api::Gateway& gateway, const std::vector<Selection>& targets) {
    std::map<JobId, std::string> advice;
    for (const Selection& target : targets) {
        if (const auto output = workflow::output_for_retried_shards(gateway, gateway.status(target.job)))
            advice[target.job] = fmt::format("Run 'htcgrid wait {}' to put the results into {}.",
                                             number(target.job), quote(output->native()));
    }
    return advice;
}

void check_selection(api::Gateway& gateway, const ActionCommand& command, const Selection& selection) {
    const auto [job, index] = selection.target();
    if (is_intervention(command) && selection.tasks)
        refuse("an administrator acts on whole jobs, and not on {}", describe_selection(selection));
    if (index) return static_cast<void>(task_status(gateway, job, *index));
    const std::string owner = gateway.status(job).owner;
    if (command.users.user.value_or(owner) != owner)
        refuse("job {} belongs to {}, and not to {}", number(job), quote(owner),
               quote(command.users.user.value_or("")));
}

std::vector<Selection> select_unfinished(api::Gateway& gateway, const ActionCommand& command) {
    std::vector<Selection> selections;
    // An administrator who releases many jobs means those that administrators have held.
    const bool lifts_holds = is_intervention(command) && command.action == "release";
    for_each_job(gateway, std::nullopt, true, [&](const JobStatus& job) {
        if (lifts_holds && !job.notice.value_or("").starts_with("held ")) return true;
        if (!command.name || has_name(job, *command.name)) selections.push_back({job.id});
        return true;
    });
    if (selections.empty() && lifts_holds) {
        if (!command.json)
            note("No administrator holds any of these jobs. Name a job to undo its owner's hold.");
        return selections;
    }
    if (selections.empty() && command.name)
        fail(ErrorKind::not_found,
             "{} no unfinished job named {}: 'htcgrid list --unfinished' shows the names",
             command.users.is_set() ? "there is" : "you have", quote(*command.name));
    if (selections.empty() && !command.json)
        note(command.users.is_set() ? "There are no unfinished jobs." : "You have no unfinished jobs.");
    return selections;
}

/// All targets are checked first, so that a typo in the last does not leave the others acted on.
std::vector<Selection> select(api::Gateway& gateway, const ActionCommand& command) {
    std::vector<Selection> selections;
    const bool is_for_all =
        command.all || command.name || (command.users.is_set() && command.targets.empty());
    if (is_for_all == !command.targets.empty())
        refuse("name either the jobs to {}, or --name or --all", command.action);
    for (const std::string& text : command.targets) {
        if (command.action != "purge") {
            std::ranges::copy(resolve_selections(gateway, text), std::back_inserter(selections));
            continue;
        }
        for (const auto& [job, index] : resolve_targets(gateway, text))
            selections.push_back({job, index ? std::optional{only(*index)} : std::nullopt});
    }
    for (const Selection& selection : selections) check_selection(gateway, command, selection);
    return is_for_all ? select_unfinished(gateway, command) : selections;
}

api::Affected act_on(api::Gateway& gateway, const ActionCommand& command, const Selection& selection) {
    if (command.action == "purge") return {api::purge(gateway, selection.target())};
    if (is_intervention(command)) {
        const std::string path = fmt::format("/v1/admin/jobs/{}/{}", number(selection.job), command.action);
        const api::AdminReason body{command.reason.value_or("")};
        return api::parse_reply<api::Affected>(gateway.transport().send("POST", path, api::to_json(body)));
    }
    TaskUpdate request = command.request;
    if (!selection.is_single()) request.tasks = selection.tasks;
    return gateway.act(selection.target(), command.action, request);
}

TaskSpec changes_in(const SubmitOptions& options, bool is_local) {
    JobDescription given = options.job;
    if (!given.shell.empty() && !given.command.empty())
        refuse("--shell takes no program", Remedy{"put the whole command in one pair of quotes"});
    if (!given.varying_resources.empty())
        refuse("a changed resource takes no placeholder", Remedy{"give one amount for these tasks"});
    apply_assignments(given.environment, options.variables, current_environment());
    if (is_local && !given.directory.empty() && !given.directory.starts_with("~/"))
        given.directory = task_directory(given);
    if (is_local && given.container) anchor_container(given.container, task_directory({}));
    TaskSpec changes = defaults_of(given);
    changes.resources = given_resources(options);
    // These count even if they restate the usual default.
    if (options.given.contains("--priority")) changes.priority = given.priority;
    if (options.given.contains("--retries")) changes.retries = given.retries;
    return changes;
}

}  // namespace

int act_with_changes(ActionCommand command, const SubmitOptions& options) {
    command.request.changes = changes_in(options, api::Gateway::from_environment().transport().is_local());
    command.request.max_running = options.job.max_running;
    return act(command);
}

int act(const ActionCommand& command) {
    const std::string& action = command.action;
    api::Gateway gateway = api::Gateway::from_environment();
    gateway.choose_users(command.users);
    const std::vector<Selection> selections = select(gateway, command);
    for (const Selection& selection : selections) {
        const Target target = selection.target();
        if (action != "purge" || command.purges_unfetched || !api::has_unfetched_files(gateway, target))
            continue;
        fail(ErrorKind::conflict, "{} has output files that were never fetched", describe(target),
             Remedy{"run 'htcgrid fetch {}', or purge with --force", to_string(target)});
    }
    std::map<JobId, std::string> advice;
    if (action == "retry") advice = advice_for_farms(gateway, selections);
    std::int64_t total = 0;
    for (const Selection& selection : selections) {
        const bool changes_job =
            action == "update" ? command.request.max_running.has_value()
                               : action != "retry" && !selection.tasks && gateway.status(selection.job).open;
        const api::Affected affected = act_on(gateway, command, selection);
        total += affected.tasks;
        if (!command.json) note(describe_action(command, selection, affected.tasks, changes_job));
        if (affected.started > 0)
            note(fmt::format("Not changed: {} that had already been handed to a node.",
                             count_of(affected.started, "task")));
    }
    for (const auto& [job, sentence] : advice) note(sentence);
    if (action == "cancel" || action == "hold") {
        for (const Selection& selection : selections) await_launchers(gateway, selection.job);
    }
    if (command.json) print_line(api::to_json(api::NamedCounts{{"tasks", total}}));
    return exit_success;
}

}  // namespace htcgrid::cli
