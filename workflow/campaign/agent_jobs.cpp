#include "workflow/campaign/agent_jobs.hpp"

#include <algorithm>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "workflow/built_in.hpp"
#include "workflow/coupled/allocation_job.hpp"

namespace htcgrid::workflow::campaign {
namespace {

using namespace std::chrono_literals;

/// Returns the rest of the first complete line that starts with `prefix`.
std::optional<std::string_view> line_after(std::string_view text, std::string_view prefix) {
    for (const std::string_view line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
        if (line.starts_with(prefix)) return line.substr(prefix.size());
    }
    return std::nullopt;
}

std::string key_prefix(const CampaignReport& report) {
    return fmt::format("{}{}:", allocation_key_prefix, report.id);
}

Duration doubled(Duration time, int times) {
    return time * (1U << static_cast<unsigned>(times));
}

}  // namespace

int cancel_all_agents(api::Gateway& gateway, const CampaignReport& report) {
    int count = 0;
    for (const JobStatus& job : live_jobs_with_key_prefix(gateway, key_prefix(report))) {
        cancel_unless_purged(gateway, job.id);
        count += job.stopping == 0 ? 1 : 0;
    }
    return count;
}

Duration poll_interval(const Campaign& campaign) {
    return std::clamp<Duration>(std::min(campaign.grace, campaign.change) / 20, 100ms, 2s);
}

AgentJobs::AgentJobs(api::Gateway& gateway, const Campaign& campaign, const SiteModel& site_model,
                     CampaignReport& report)
    : gateway_{gateway},
      campaign_{campaign},
      site_model_{site_model},
      report_{report},
      agents_(campaign.queues.size()),
      leg_failures_(campaign.queues.size()) {
    std::vector<CampaignQueue> queues;
    queues.reserve(campaign.queues.size());
    for (const SchedulerQueue& queue : campaign.queues) queues.push_back({queue.site, queue.processors});
    for (const CampaignQueue& old : report.queues) {
        if (!old.job || !has_key_prefix(gateway, *old.job, key_prefix(report))) continue;
        const auto same = std::ranges::find(queues, old.site, &CampaignQueue::site);
        if (same != queues.end()) same->job = old.job;
        if (same == queues.end() || same->processors != old.processors)
            cancel_unless_purged(gateway, *old.job);
    }
    report.queues = std::move(queues);
}

void AgentJobs::poll() {
    const std::vector<PartitionInfo> partitions = gateway_.partitions(0);
    for (std::size_t i = 0; i < agents_.size(); ++i) {
        CampaignQueue& queue = report_.queues[i];
        try {
            if (queue.job) poll_agent(agents_[i], queue, *queue.job, partitions);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::not_found) throw;
            agents_[i] = {.has_ended = true};  // The job has been purged.
        }
        queue.is_running = agents_[i].end.has_value();
        if (queue.is_running)
            queue.problem = Clock::now() < leg_failures_[i].set_aside_until ? leg_failures_[i].why : "";
    }
}

void AgentJobs::poll_agent(Agent& agent, CampaignQueue& queue, JobId job,
                           std::span<const PartitionInfo> partitions) {
    const auto partition = std::ranges::find(partitions, job, &PartitionInfo::job);
    agent.has_job = !agent.has_ended || partition != partitions.end();
    agent.end.reset();
    if (agent.has_ended) return;
    const JobStatus status = gateway_.status(job);
    const TaskOutput output = status.started ? output_so_far(gateway_, job) : TaskOutput{};
    agent.output = output.out;
    agent.has_ended = has_ended(status.state);
    const auto ready = line_after(agent.output, "ready ");
    if (!ready) {
        if (status.state == TaskState::failed)
            note_failure(agent, queue,
                         output.err.empty() ? gateway_.why({job}) : summarize_output(output.err));
        return;
    }
    agent.failures = 0;
    queue.problem.clear();
    agent.addresses.clear();
    for (const std::string_view address : split(*ready, ' ')) agent.addresses.emplace_back(address);
    const auto is_its_partition = [&](const PartitionInfo& one) {
        return one.job == job && one.launchers > 0;
    };
    const auto launched = std::ranges::find_if(partitions, is_its_partition);
    if (status.state != TaskState::running || status.stopping != 0 || launched == partitions.end()) return;
    if (const std::optional<Duration> left = launched->time_left) agent.end = Clock::now() + *left;
}

void AgentJobs::note_failure(Agent& agent, CampaignQueue& queue, std::string why) const {
    queue.problem = std::move(why);
    ++agent.failures;
    agent.backoff_until =
        Clock::now() + std::min<Duration>(doubled(campaign_.change, std::min(agent.failures - 1, 10)), 1h);
}

std::vector<CampaignSnapshot::QueueState> AgentJobs::snapshot() const {
    std::vector<CampaignSnapshot::QueueState> all;
    const Clock::time_point now = Clock::now();
    for (std::size_t i = 0; i < agents_.size(); ++i) {
        const Agent& agent = agents_[i];
        CampaignSnapshot::QueueState& one = all.emplace_back(CampaignSnapshot::QueueState{agent.has_job});
        if (agent.end && now >= leg_failures_[i].set_aside_until)
            one.usable = std::chrono::floor<Duration>(*agent.end - now) - campaign_.grace -
                         3 * poll_interval(campaign_);
    }
    return all;
}

Sites AgentJobs::usable_now() const {
    Sites sites = viable();
    for (std::size_t i = 0; i < leg_failures_.size(); ++i) {
        if (Clock::now() < leg_failures_[i].set_aside_until) sites.reset(i);
    }
    return sites;
}

Sites AgentJobs::viable() const {
    Sites sites;
    for (std::size_t i = 0; i < agents_.size(); ++i) sites[i] = agents_[i].failures < campaign_.tries;
    return sites;
}

void AgentJobs::submit(int queue, const std::string& directory) {
    Agent& agent = agents_.at(queue);
    CampaignQueue& entry = report_.queues.at(queue);
    if (Clock::now() < agent.backoff_until) return;
    // The key lets a director find the job again if it died before recording the id.
    const AllocationJob request{
        .job = {.command = {"hold", entry.site},
                .name = fmt::format("{} at {}", campaign_.name.substr(0, 100), entry.site),
                .project = campaign_.project,
                .site = entry.site,
                .key = fmt::format("{}{}:{}", key_prefix(report_), entry.site,
                                   number(entry.job.value_or(JobId{}))),
                .resources = site_model_.allocation(queue),
                .part_of = report_.job},
        .script = "agent.sh",
        .arguments = {directory, std::to_string(in_milliseconds(campaign_.grace)),
                      fmt::format("{:.3f}", in_seconds(poll_interval(campaign_)))},
        .files = {{"agent.sh", std::string{built_in("agent.sh")}}}};
    try {
        entry.job = submit_allocation_job(gateway_, request).id;
        agent = {.has_job = true, .failures = agent.failures};
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable) throw;
        note_failure(agent, entry, error.what());
    }
}

void AgentJobs::release(int queue) {
    if (const std::optional<JobId> job = report_.queues.at(queue).job) cancel_unless_purged(gateway_, *job);
    report_.queues.at(queue).is_running = false;
}

void AgentJobs::release_all() {
    for (int queue = 0; queue < std::ssize(agents_); ++queue) release(queue);
}

void AgentJobs::note_failed_leg(int queue, const std::string& why, bool is_unreachable, bool is_spare) {
    LegFailures& history = leg_failures_.at(queue);
    ++history.failed_legs;
    if (!is_unreachable && (!is_spare || history.failed_legs == 1)) return;
    // The pause grows, because each new try at this site interrupts the work elsewhere.
    const Duration pause = doubled(campaign_.change, is_spare ? std::min(history.failed_legs, 6) : 1);
    history.set_aside_until = Clock::now() + pause;
    history.why = fmt::format("it is set aside for {}, since {}.", format_duration(pause), printable(why));
}

bool AgentJobs::is_alive(int queue, JobId job) const {
    return report_.queues.at(queue).job == job && !agents_.at(queue).has_ended;
}

std::string AgentJobs::end_of(int queue, int leg, const std::string& name) const {
    return std::string{
        line_after(agents_.at(queue).output, fmt::format("ended {} {} ", leg, name)).value_or("")};
}

}  // namespace htcgrid::workflow::campaign
