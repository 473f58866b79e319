// The commands cancel, hold, release, retry and purge.
#include <map>

#include <fmt/core.h>

#include "cli/commands/job_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/transfer.hpp"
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

std::string describe_action(std::string_view action, const Target& target, std::int64_t tasks, bool is_open) {
    const bool changes_job = is_open && action != "retry";
    if (tasks == 0 && !changes_job)
        return fmt::format("Nothing to {} in {}; see 'htcgrid why {}'.", action, describe(target),
                           to_string(target));
    const std::map<std::string_view, std::string_view> past_tense{{"cancel", "Cancelled"},
                                                                  {"hold", "Held"},
                                                                  {"release", "Released"},
                                                                  {"retry", "Queued again"},
                                                                  {"purge", "Purged"}};
    if (target.index) return fmt::format("{}: {}.", past_tense.at(action), describe(target));
    if (tasks == 0) return fmt::format("{}: the open {}.", past_tense.at(action), describe(target));
    return fmt::format("{}: {} of {}.", past_tense.at(action), count_of(tasks, "task"), describe(target));
}

/// A farm that has ended no longer collects results. This returns what its user must do after a retry.
std::map<JobId, std::string> advice_for_farms(api::Gateway& gateway, const std::vector<Target>& targets) {
    std::map<JobId, std::string> advice;
    for (const Target& target : targets) {
        if (const auto output = workflow::output_for_retried_shards(gateway, gateway.status(target.job)))
            advice[target.job] = fmt::format("Run 'htcgrid wait {}' to put the results into {}.",
                                             number(target.job), quote(output->native()));
    }
    return advice;
}

}  // namespace

int act(const ActionCommand& command) {
    const std::string& action = command.action;
    api::Gateway gateway = api::Gateway::from_environment();
    // All targets are checked first, so that a typo in the last does not leave the others acted on.
    std::vector<Target> targets;
    for (const std::string& text : command.targets) {
        const auto& [job, index] = targets.emplace_back(resolve_target(gateway, text));
        index ? static_cast<void>(task_status(gateway, job, *index)) : static_cast<void>(gateway.status(job));
    }
    for (const Target& target : targets) {
        if (action != "purge" || command.purges_unfetched || !api::has_unfetched_files(gateway, target))
            continue;
        fail(ErrorKind::conflict,
             "{} has output files that were never fetched: run 'htcgrid fetch {}', or purge with --force",
             describe(target), to_string(target));
    }
    std::map<JobId, std::string> advice;
    if (action == "retry") advice = advice_for_farms(gateway, targets);
    std::int64_t total = 0;
    for (const Target& target : targets) {
        const bool is_open = !target.index && gateway.status(target.job).open;
        const std::int64_t tasks =
            action == "purge" ? api::purge(gateway, target) : gateway.act(target, action).tasks;
        total += tasks;
        if (!command.json) note(describe_action(action, target, tasks, is_open));
    }
    for (const auto& [job, sentence] : advice) note(sentence);
    if (action == "cancel" || action == "hold") {
        for (const Target& target : targets) await_launchers(gateway, target.job);
    }
    if (command.json) print_line(fmt::format(R"({{"tasks":{}}})", total));
    return exit_success;
}

}  // namespace htcgrid::cli
