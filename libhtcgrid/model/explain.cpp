#include "libhtcgrid/model/explain.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include <fmt/core.h>

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/signals.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/explain_failure.hpp"
#include "libhtcgrid/model/forecast.hpp"
#include "libhtcgrid/model/states.hpp"

namespace htcgrid {
namespace {

std::string signal_name(int signal) {
    const std::string_view name = signal_abbreviation(signal);
    return name.empty() ? std::to_string(signal) : fmt::format("{} (SIG{})", signal, name);
}

std::string whole_seconds(Duration time) {
    return format_duration(std::chrono::ceil<std::chrono::seconds>(time));
}

bool has_outage(const TaskFacts& facts, Outage outage) {
    return std::ranges::count(facts.gateway.outages, outage) > 0;
}

/// Running partitions go on without a controller.
bool is_dispatch_stopped(const TaskFacts& facts) {
    return has_outage(facts, Outage::disk_full) || has_outage(facts, Outage::dispatcher);
}

std::string outage_text(const TaskFacts& facts) {
    return explain_outages(facts.gateway.outages, facts.gateway.is_site_mode);
}

std::string why_held(const TaskFacts& facts) {
    if (facts.intervention && facts.intervention->action == Action::hold)
        return fmt::format("is {}. Only an administrator can release it.", facts.intervention->notice);
    if (facts.awaited) return fmt::format("is held until {}.", *facts.awaited);
    const std::int64_t job = number(facts.job.id);
    if (facts.parent && facts.has_parent_failed) {
        return fmt::format("is held, and 'htcgrid release {}' would cancel it, because {}", job,
                           explain_failed_parent(facts, *facts.parent));
    }
    const std::string later =
        facts.parent ? fmt::format(" once {} has finished", describe_parent(facts, *facts.parent)) : "";
    return fmt::format("is held. 'htcgrid release {}' lets it run{}.", job, later);
}

std::string busy_resource(const Resources& asked, const Shortage& missing) {
    if (missing.kind == Obstacle::named) {
        const Amount amount = amounts_of(asked)[missing.name];
        const bool is_whole_devices = missing.name == gpu_resource && amount >= whole_amount;
        return is_whole_devices ? count_of(amount / whole_amount, "free GPU")
                                : describe_amount(missing.name, amount);
    }
    if (missing.kind == Obstacle::memory) return format_size(asked.memory) + " of free memory";
    return asked.mode == NodeMode::co ? "an idle node" : count_of(asked.cpus, "free core");
}

std::string why_no_launcher(const TaskFacts& facts) {
    const bool is_expected = std::ranges::any_of(facts.snapshot.sites, &SiteInfo::is_open);
    const char* const advice = facts.gateway.is_site_mode
                                   ? "start one with 'htcgrid ticket', or ask the administrator to add a site"
                                   : "get slots with 'htcgrid up --slots N'";
    const std::string supply = find_site_problem(facts.snapshot, facts.job.owner)
                                   .value_or(is_expected ? "one is being started" : advice);
    if (facts.has_draining_node)
        return "the partition that suits it is ending, and takes no more tasks: " + supply;
    return "no launcher is connected: " + supply;
}

std::string describe_quarantine(const Quarantine& quarantine) {
    return fmt::format(
        "the launcher on {} fails tasks that others do not, so it gets no tasks for another {}",
        quarantine.host, whole_seconds(quarantine.time_left));
}

/// Explains a task that fits none of the nodes that currently take tasks.
std::string why_no_node(const TaskFacts& facts, std::span<const Offer> offers) {
    const Demand& demand = facts.demand;
    const auto is_its_own = [&](const Offer& offer) { return names_site(offer.command_sites, demand.site); };
    if (is_command_site(demand.site) && !facts.drain && !facts.quarantine &&
        std::ranges::none_of(offers, is_its_own))
        return fmt::format(
            "the batch job that it ran in has ended. To continue, run the same command with --key {} in "
            "another batch job, or move the rest with 'htcgrid update {} --site NAME'",
            printable(shell_word(facts.job.key)), job_to_retry(facts));
    if (has_outage(facts, Outage::controller))
        return "no running partition suits it, and " + outage_text(facts);
    const std::optional<std::string> supply = explain_partition_supply(demand, facts.snapshot);
    if (facts.drain && facts.drain->scope == DrainScope::site && supply) return *supply;
    if (facts.drain) return describe_drain(*facts.drain) + (supply ? ". Also, " + *supply : "");
    if (facts.quarantine)
        return describe_quarantine(*facts.quarantine) + (supply ? ". Also, " + *supply : "");
    if (supply) return *supply;
    if (has_batch_site(demand, facts.snapshot))
        return "a partition (a batch job to run tasks in) is about to be ordered for it";
    if (offers.empty() || facts.has_draining_node) return why_no_launcher(facts);
    const auto fit_error = find_fit_error(demand, offers);
    return "no running partition suits it: " + (fit_error ? fit_error->text().message() : "");
}

/// Names the throttle that would keep the task waiting even if a node were free.
std::optional<std::string> why_throttled(const TaskFacts& facts) {
    if (facts.max_running && facts.job.counts.running >= *facts.max_running)
        return fmt::format("its job may run only {} at a time", count_of(*facts.max_running, "task"));
    if (facts.full_category)
        return fmt::format("its category may run only {} at a time", count_of(*facts.full_category, "task"));
    return std::nullopt;
}

std::optional<std::string> why_pool_is_short(const Amounts& needed, const PoolState& pools) {
    const std::string_view name = pools.short_pool(needed);
    if (name.empty()) return std::nullopt;
    const std::string need = "it needs " + describe_amount(name, needed[name]);
    if (needed[name] > pools.total[name]) {
        return fmt::format("{}, and that pool now holds {}; raise it with 'htcgrid resource set {} AMOUNT'",
                           need, to_number(pools.total[name]), name);
    }
    return fmt::format("{}, and other tasks have {} of the {} in that pool; it starts as they end", need,
                       to_number(pools.used[name]), to_number(pools.total[name]));
}

std::string why_not_started(const TaskFacts& facts) {
    if (facts.share_limit) return *facts.share_limit;
    if (auto cause = why_throttled(facts)) return std::move(*cause);
    const Demand& demand = facts.demand;
    if (auto cause = why_pool_is_short(demand.pools, facts.pools)) return std::move(*cause);
    std::vector<Offer> offers;
    std::optional<Shortage> missing;
    for (const auto& [offer, used, devices] : facts.nodes) {
        offers.push_back(offer);
        if (obstacle(demand, offer)) continue;
        const auto lacking = shortage(footprint(demand.resources, offer.node), offer.node, used, devices);
        if (!lacking)
            return "its turn has not come. A launcher has room for it, but that room may be reserved for a "
                   "task that is ahead of it and needs more";
        missing = std::max(missing, lacking);
    }
    if (!missing) return why_no_node(facts, offers);
    std::string text =
        fmt::format("it needs {}, and other tasks are using the resources; it starts as they end",
                    busy_resource(demand.resources, *missing));
    if (facts.jobs_ahead > 0) text += ", after " + count_of(facts.jobs_ahead, "job") + " of higher priority";
    if (facts.quarantine) text += ". Also, " + describe_quarantine(*facts.quarantine);
    const std::optional<std::string> supply = has_outage(facts, Outage::controller)
                                                  ? outage_text(facts)
                                                  : explain_partition_supply(demand, facts.snapshot);
    return supply ? fmt::format("{}. Also, {}", text, *supply) : text;
}

std::string why_waiting_after_restore(Duration time_left) {
    return fmt::format(
        "is ready, and waits for another {} because the database was restored: it may have been started "
        "after the backup, and may run until then on a node that is out of contact.",
        whole_seconds(time_left));
}

std::string earlier_attempt(const TaskFacts& facts) {
    const auto history = std::views::reverse(facts.task.history);
    const auto last = std::ranges::find_if(history, [](const Attempt& one) { return one.ended.has_value(); });
    if (last == history.end()) return "";
    const bool was_cut_off = last->reason == Reason::launcher_stopped && !last->detail.empty() &&
                             last->detail_code != DetailCode::node_drained;
    return fmt::format(
        " Its last attempt {}.{}", describe_ending(*last),
        was_cut_off ? " If it needs longer than a whole partition, raise the site's time limit." : "");
}

std::string why_silent(const TaskFacts& facts, const SilentLauncher& launcher) {
    return fmt::format(
        "its launcher on {} is out of contact, and has been for {}. The task runs again elsewhere only once "
        "it "
        "is known to have stopped there, which the offline_limit of {} ensures.",
        launcher.host, whole_seconds(launcher.silence), format_duration(facts.gateway.offline_limit));
}

std::string why_ready(const TaskFacts& facts) {
    // An outage is checked first, because it makes leases run out through no fault of the launchers.
    const bool is_gathering = facts.gang && facts.gang->state == GangState::gathering;
    if (is_dispatch_stopped(facts) || (is_gathering && has_outage(facts, Outage::controller)))
        return fmt::format("is ready, and waits because {}.", outage_text(facts));
    if (facts.silent_launcher) return "was handed out, but " + why_silent(facts, *facts.silent_launcher);
    if (const Drain* const drain = facts.snapshot.drains.find(""))
        return fmt::format("is ready, and waits because {}; it starts once that is over.",
                           describe_drain(*drain));
    if (facts.gang && is_gathering)
        return fmt::format("is to start{}, and waits because {}.", with_its_gang(*facts.gang),
                           describe_gathering(*facts.gang, facts.snapshot));
    const auto forecasts = describe_forecasts(facts.snapshot.sites, facts.demand, facts.run_times);
    return fmt::format("is ready, and waits because {}.{}{}{}", why_not_started(facts),
                       forecasts && facts.is_race ? " It is queued at all its sites at once (--race)." : "",
                       forecasts ? " " + *forecasts : "", earlier_attempt(facts));
}

std::string why_in_child_job(const TaskFacts& facts) {
    if (facts.child_job)
        return fmt::format("runs as job {0}. See 'htcgrid why {0}'.", number(*facts.child_job));
    if (facts.child_job_delay)
        return fmt::format("waits to run as a job of its own, because {}.", *facts.child_job_delay);
    return "is about to run as a job of its own.";
}

std::string why_running(const TaskFacts& facts) {
    if (facts.awaits_child_job) return why_in_child_job(facts);
    const std::string host = facts.task.history.empty() ? "a launcher" : facts.task.history.back().host;
    if (is_dispatch_stopped(facts)) return fmt::format("was running on {} at its last report.", host);
    if (facts.silent_launcher) return "was running, but " + why_silent(facts, *facts.silent_launcher);
    return fmt::format("is running on {}.{} 'htcgrid cat {} --follow' shows its output.", host,
                       earlier_attempt(facts), task_name(facts));
}

std::string describe_state(const TaskFacts& facts) {
    switch (facts.task.state) {
        case TaskState::held: return why_held(facts);
        case TaskState::waiting:
            if (facts.awaits_child_job && facts.is_deferred)
                return "is waiting to run its deferred script again.";
            if (!facts.parent)
                return facts.is_final ? "is the final task, and waits for all others to end."
                                      : "is waiting for its parents.";
            return fmt::format("is waiting for {} to finish. See 'htcgrid why {}'.",
                               describe_parent(facts, *facts.parent), to_string(*facts.parent));
        case TaskState::ready:
            return facts.restore_wait ? why_waiting_after_restore(*facts.restore_wait) : why_ready(facts);
        case TaskState::running: return why_running(facts);
        case TaskState::done: return "is done.";
        case TaskState::failed: return why_failed(facts);
        case TaskState::cancelled: return why_cancelled(facts);
    }
    return {};
}

std::string describe_state_and_outage(const TaskFacts& facts) {
    const std::string text = describe_state(facts);
    const bool mentions_outage =
        !facts.gateway.outages.empty() && text.find(outage_text(facts)) != std::string::npos;
    const bool is_closed = facts.closed_message && !has_ended(facts.task.state);
    return text + (mentions_outage ? "" : outage_remark(facts)) +
           (is_closed ? fmt::format(" At present {}.", describe_closure(facts.closed_message.value_or("")))
                      : "");
}

}  // namespace

std::string outage_remark(const TaskFacts& facts) {
    if (facts.gateway.outages.empty() || has_ended(facts.task.state)) return "";
    return fmt::format(" At present {}.", outage_text(facts));
}

std::string format_counts(TaskCounts counts) {
    std::string text;
    for (const TaskState state : every_state) {
        const std::int64_t count = count_in(counts, state);
        if (count > 0)
            text += fmt::format("{}{} {}", text.empty() ? "" : ", ", with_commas(count), name_of(state));
    }
    return text.empty() ? "no tasks" : text;
}

TaskState representative_state(TaskCounts counts) {
    for (const TaskState state : {TaskState::ready, TaskState::held, TaskState::waiting, TaskState::running,
                                  TaskState::failed, TaskState::cancelled}) {
        if (count_in(counts, state) > 0) return state;
    }
    return TaskState::done;
}

std::string where_errors_are(const std::string& stderr_path) {
    return stderr_path.empty() ? "" : "its standard error is in " + printable(stderr_path);
}

std::string describe_ending(const Attempt& attempt) {
    if (!attempt.ended) return "is running";
    const std::string detail = attempt.detail.empty() ? "" : fmt::format(" ({})", attempt.detail);
    if (!attempt.reason) return "succeeded" + detail;
    switch (*attempt.reason) {
        case Reason::exit:
            return fmt::format("exited with status {}{}", attempt.exit_code.value_or(1), detail);
        case Reason::signal:
            return "was killed by signal " + signal_name(attempt.signal.value_or(0)) + detail;
        case Reason::could_not_start: return "could not start: " + attempt.detail;
        case Reason::time_limit: return "ran past its time limit";
        case Reason::out_of_memory:
            return "ran out of memory, with a peak of " + format_size(attempt.peak_memory.value_or(0));
        case Reason::output: return "could not deliver its output: " + attempt.detail;
        case Reason::launcher_lost:
            return fmt::format("lost its launcher on {}: {}", attempt.host, attempt.detail);
        case Reason::launcher_stopped:
            return "was interrupted when " +
                   (attempt.detail.empty() ? "its launcher stopped" : attempt.detail);
        default: return "was cancelled";
    }
}

std::string explain_task(const TaskFacts& facts) {
    const bool is_named = is_stage_task(facts) || facts.job.workflow || !facts.task.parameters.empty();
    const std::string name =
        is_named && facts.task.line ? fmt::format(" ({})", printable(facts.task.line.value_or(""))) : "";
    return fmt::format("Task {}{} {}", task_name(facts), name, describe_state_and_outage(facts));
}

std::string explain_idle_open_job(const JobStatus& job) {
    return fmt::format("Job {0} has {1}, and is open for more. 'htcgrid close {0}' lets it end.",
                       number(job.id), format_counts(job.counts));
}

std::string explain_job(const TaskFacts& facts) {
    const TaskCounts& counts = facts.job.counts;
    const std::int64_t id = number(facts.job.id);
    if (facts.job.state == TaskState::done && counts.done < counts.total())
        return fmt::format("Job {} is done, because its final task or an abort rule has decided so, with {}.",
                           id, format_counts(counts));
    if (const auto& progress = facts.job.progress;
        facts.job.state == TaskState::done && progress && progress->failed > 0 &&
        progress->done + static_cast<double>(progress->failed) <= progress->total) {
        return fmt::format(
            "Job {0} has run all its tasks, but its output still lacks the results of {1}. "
            "Run 'htcgrid wait {0}' to put them there.",
            id, count_of(progress->failed, progress->unit));
    }
    if (counts.total() == 1 || facts.job.state == TaskState::done) {
        return fmt::format("Job {} {}", id, describe_state_and_outage(facts));
    }
    const bool has_more_failures = counts.failed > 1 && facts.task.state == TaskState::failed;
    return fmt::format(
        "Job {} has {}. {}{}", id, format_counts(counts), explain_task(facts),
        has_more_failures ? fmt::format(" 'htcgrid status {} --state failed' lists the others.", id) : "");
}

}  // namespace htcgrid
