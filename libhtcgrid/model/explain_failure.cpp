#include "libhtcgrid/model/explain_failure.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid {
namespace {

/// Advises a new key if the user chose this one, because the same key would return this job again. A key that
/// the client generated needs no advice, and ends in 32 random digits or a UUID.
const char* new_key_advice(const TaskFacts& facts) {
    const std::string& key = facts.job.key;
    const std::size_t random_length = key.size() - (key.find_last_not_of("0123456789abcdef-") + 1);
    return key.empty() || random_length >= 32 ? "" : " under a new --key";
}

bool can_be_changed(const TaskFacts& facts) {
    return !facts.last_own_index && !facts.gang && !facts.has_wrapper && !facts.workflow;
}

/// `option` is --memory or --time. The amounts are formatted as that option takes them.
std::string advise_more(const TaskFacts& facts, std::string_view option, const std::string& asked,
                        const std::string& more) {
    if (!can_be_changed(facts))
        return fmt::format("Submit it{} with more than {} {}.", new_key_advice(facts), option, asked);
    std::string text = fmt::format("It had {}. 'htcgrid retry {} {} {}' runs it again with more", asked,
                                   task_name(facts), option, more);
    if (facts.job.counts.failed > 1) {
        text += fmt::format(
            ", and 'htcgrid retry {} --reason {} {} {}' does so for all tasks that failed for this reason",
            number(facts.job.id), name_of(facts.task.reason.value_or(Reason::exit)), option, more);
    }
    return text + ".";
}

/// The task was stopped while it grew, so it needs more than the peak that was seen.
std::int64_t more_memory(const TaskFacts& facts) {
    const std::int64_t peak =
        facts.task.history.empty() ? 0 : facts.task.history.back().peak_memory.value_or(0);
    std::int64_t more = 2 * std::max<std::int64_t>(facts.resources.memory, 1);
    while (more < peak + peak / 2) more *= 2;
    return more;
}

/// Returns a sentence with a leading space if the task's program was probably not found.
std::string advise_other_command(const TaskFacts& facts) {
    constexpr int not_found_by_shell = 127;
    const bool was_not_found =
        facts.task.reason == Reason::could_not_start || facts.task.exit_code == not_found_by_shell;
    if (!was_not_found || !can_be_changed(facts)) return "";
    return fmt::format(
        " To correct its command, run 'htcgrid retry {} -- PROGRAM ARG...', or give --shell there.",
        facts.job.workflow ? task_name(facts) : std::to_string(number(facts.job.id)));
}

std::string remedy(const TaskFacts& facts) {
    if (facts.child_job) return facts.child_job_failure;
    const Resources& asked = facts.resources;
    const std::string errors = facts.stderr_path.empty() || is_stage_task(facts)
                                   ? fmt::format("'htcgrid cat {} --stderr'", task_name(facts))
                                   : "its standard error in " + quote(facts.stderr_path);
    const char* const inputs = facts.has_inputs ? ", with the input files as they were at submission" : "";
    const std::string retry =
        facts.last_own_index || facts.gang
            ? fmt::format("then submit the job again{}", new_key_advice(facts))
            : fmt::format("'htcgrid retry {}' runs failed tasks again{}", job_to_retry(facts), inputs);
    const Reason reason = facts.task.reason.value_or(Reason::exit);
    // A wrapper or a batch script opens its own files. The attempt's detail names them, if they are known.
    if (!facts.has_captured_errors && facts.stderr_path.empty() &&
        (reason == Reason::exit || reason == Reason::signal)) {
        return facts.task.history.back().detail.empty()
                   ? fmt::format(
                         "htcgrid has no error message from it: it printed none, or wrote it to a file of "
                         "its own, "
                         "or its output has been purged; {}.",
                         retry)
                   : fmt::format("Fix the cause; {}.", retry);
    }
    switch (reason) {
        case Reason::exit:
        case Reason::signal: return fmt::format("See {}; {}.", errors, retry);
        case Reason::time_limit:
            return advise_more(facts, "--time", format_duration(asked.time), format_duration(2 * asked.time));
        case Reason::out_of_memory:
            return advise_more(facts, "--memory", format_size(asked.memory), format_size(more_memory(facts)));
        case Reason::launcher_lost:
        case Reason::launcher_stopped:
            return fmt::format(
                "That happened too often, so check that the task does not crash or overload its node; {}.",
                retry);
        default: return fmt::format("Fix the cause; {}.", retry);
    }
}

}  // namespace

std::string task_name(const TaskFacts& facts) {
    return to_string(Target{facts.job.id, facts.task.index});
}

bool is_stage_task(const TaskFacts& facts) {
    return facts.last_own_index && stage_at(facts.task.index, *facts.last_own_index) != Stage::run;
}

std::string describe_parent(const TaskFacts& facts, const Target& parent) {
    return describe(parent) +
           (facts.parent_name.empty() ? "" : fmt::format(" ({})", printable(facts.parent_name)));
}

std::int64_t job_to_retry(const TaskFacts& facts) {
    return number(facts.workflow.value_or(facts.job.id));
}

const char* with_its_gang(const Gang& gang) {
    return gang.members.size() > 1 ? " with all that is coupled to it" : "";
}

std::string explain_failed_parent(const TaskFacts& facts, const Target& parent) {
    if (facts.needs_parent_to_fail)
        return fmt::format("it was to run only if {} failed, and that has succeeded.",
                           describe_parent(facts, parent));
    const std::string cause =
        fmt::format("{}, which it comes after, did not succeed", describe_parent(facts, parent));
    if (facts.is_parent_purged) {
        return fmt::format("{} and has been purged. To run it, submit it again{} without that --after.",
                           cause, new_key_advice(facts));
    }
    return fmt::format("{}. See 'htcgrid why {}': if you retry that, this task is queued again too.", cause,
                       to_string(parent));
}

std::string why_failed(const TaskFacts& facts) {
    if (facts.task.history.empty()) return "failed.";
    const std::string tries = facts.task.attempts > 1 && !facts.child_job
                                  ? fmt::format(" after {} attempts", facts.task.attempts)
                                  : "";
    return fmt::format("failed{}: it {}. {}{}", tries, describe_ending(facts.task.history.back()),
                       remedy(facts), advise_other_command(facts));
}

std::string why_cancelled(const TaskFacts& facts) {
    if (const auto& intervention = facts.intervention;
        intervention && intervention->action != Action::release && facts.task.reason == Reason::cancelled) {
        return fmt::format("{} {}. Submit it again{} to run it.",
                           intervention->action == Action::cancel ? "was" : "was cancelled while it was",
                           intervention->notice, new_key_advice(facts));
    }
    if (facts.gang && facts.task.reason != Reason::dependency) {
        const std::string& note = facts.gang->note;
        return fmt::format("was stopped{}{}{}. Submit it again{} to run it.", with_its_gang(*facts.gang),
                           note.empty() ? "" : ", because ", note, new_key_advice(facts));
    }
    if (facts.task.reason == Reason::failure_limit && is_stage_task(facts))
        return "was skipped because the stage-out failed, so that the results are still where the job wrote "
               "them.";
    if (facts.task.reason == Reason::failure_limit) {
        return fmt::format("was cancelled because {}. 'htcgrid retry {}' resumes it.",
                           facts.stops_only_by_abort ? "a node's result stopped the workflow"
                                                     : "its job reached --max-failures",
                           job_to_retry(facts));
    }
    if (facts.task.reason == Reason::dependency && facts.parent)
        return "was cancelled because " + explain_failed_parent(facts, *facts.parent);
    if (facts.workflow) {
        return fmt::format(
            "was cancelled on request. If that has failed its node, 'htcgrid retry {}' runs it again.",
            job_to_retry(facts));
    }
    if (facts.last_own_index)
        return fmt::format("was cancelled on request. Submit it again{} to run it.", new_key_advice(facts));
    return fmt::format("was cancelled on request. 'htcgrid retry {} --cancelled' runs it again.",
                       number(facts.job.id));
}

}  // namespace htcgrid
