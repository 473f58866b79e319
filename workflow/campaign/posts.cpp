#include "workflow/campaign/posts.hpp"

#include <algorithm>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/system/command.hpp"
#include "workflow/built_in.hpp"
#include "workflow/coupled/tenancy.hpp"

namespace htcgrid::workflow::campaign {
namespace {

using namespace std::chrono_literals;

/// The rest of the first whole line that begins so.
std::optional<std::string_view> line_after(std::string_view text, std::string_view lead) {
    for (const std::string_view line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
        if (line.starts_with(lead)) return line.substr(lead.size());
    }
    return std::nullopt;
}

std::string key_prefix(const CampaignReport& report) {
    return fmt::format("{}{}:", campaign_post_key, report.id);
}

/// At another gateway than the one that noted it, the number is some other job's.
bool is_post_of(const CampaignReport& report, api::Gateway& gateway, JobId job) {
    try {
        return gateway.status(job).key.starts_with(key_prefix(report));
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
        return false;
    }
}

Duration doubled(Duration time, int times) {
    return time * (1U << static_cast<unsigned>(times));
}

}  // namespace

int release_every_post(api::Gateway& gateway, const CampaignReport& report) {
    int count = 0;
    for (const JobStatus& job : live_jobs_keyed(gateway, key_prefix(report))) {
        end_tenancy(gateway, job.id);
        count += job.stopping == 0 ? 1 : 0;
    }
    return count;
}

Duration beat_of(const Campaign& campaign) {
    return std::clamp<Duration>(std::min(campaign.grace, campaign.change) / 20, 100ms, 2s);
}

Posts::Posts(api::Gateway& gateway, const Campaign& campaign, const Terrain& terrain, CampaignReport& report)
    : gateway_{gateway},
      campaign_{campaign},
      terrain_{terrain},
      report_{report},
      posts_(campaign.queues.size()),
      records_(campaign.queues.size()) {
    std::vector<CampaignQueue> queues;
    queues.reserve(campaign.queues.size());
    for (const Queue& queue : campaign.queues) queues.push_back({queue.site, queue.processors});
    for (const CampaignQueue& old : report.queues) {
        if (!old.job || !is_post_of(report, gateway, *old.job)) continue;
        const auto same = std::ranges::find(queues, old.site, &CampaignQueue::site);
        if (same != queues.end()) same->job = old.job;
        if (same == queues.end() || same->processors != old.processors) end_tenancy(gateway, *old.job);
    }
    report.queues = std::move(queues);
}

void Posts::look() {
    const std::vector<PartitionInfo> partitions = gateway_.partitions(0);
    for (std::size_t i = 0; i < posts_.size(); ++i) {
        CampaignQueue& queue = report_.queues[i];
        try {
            if (queue.job) look_at(posts_[i], queue, *queue.job, partitions);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::not_found) throw;
            posts_[i] = {.has_ended = true};  // It has been purged.
        }
        queue.is_running = posts_[i].end.has_value();
        if (queue.is_running) queue.problem = Clock::now() < records_[i].aside_until ? records_[i].why : "";
    }
}

void Posts::look_at(Post& post, CampaignQueue& queue, JobId job, std::span<const PartitionInfo> partitions) {
    const auto partition = std::ranges::find(partitions, job, &PartitionInfo::job);
    post.has_job = !post.has_ended || partition != partitions.end();
    post.end.reset();
    if (post.has_ended) return;
    const JobStatus status = gateway_.status(job);
    const TaskOutput output = status.started ? said_by(gateway_, job) : TaskOutput{};
    post.said = output.out;
    post.has_ended = has_ended(status.state);
    const auto ready = line_after(post.said, "ready ");
    if (!ready) {
        if (status.state == TaskState::failed)
            note_failure(post, queue, output.err.empty() ? gateway_.why({job}) : gist(output.err));
        return;
    }
    post.failures = 0;
    queue.problem.clear();
    post.addresses.clear();
    for (const std::string_view address : split(*ready, ' ')) post.addresses.emplace_back(address);
    const auto is_its_seat = [&](const PartitionInfo& one) { return one.job == job && one.launchers > 0; };
    const auto seat = std::ranges::find_if(partitions, is_its_seat);
    if (status.state != TaskState::running || status.stopping != 0 || seat == partitions.end()) return;
    if (const std::optional<Duration> left = seat->time_left) post.end = Clock::now() + *left;
}

void Posts::note_failure(Post& post, CampaignQueue& queue, std::string why) const {
    queue.problem = std::move(why);
    ++post.failures;
    post.pause_end =
        Clock::now() + std::min<Duration>(doubled(campaign_.change, std::min(post.failures - 1, 10)), 1h);
}

std::vector<Standing::Post> Posts::standing() const {
    std::vector<Standing::Post> all;
    const Clock::time_point now = Clock::now();
    for (std::size_t i = 0; i < posts_.size(); ++i) {
        const Post& post = posts_[i];
        Standing::Post& one = all.emplace_back(Standing::Post{post.has_job});
        if (post.end && now >= records_[i].aside_until)
            one.usable =
                std::chrono::floor<Duration>(*post.end - now) - campaign_.grace - 3 * beat_of(campaign_);
    }
    return all;
}

Sites Posts::trusted() const {
    Sites sites = hopeful();
    for (std::size_t i = 0; i < records_.size(); ++i) {
        if (Clock::now() < records_[i].aside_until) sites.reset(i);
    }
    return sites;
}

Sites Posts::hopeful() const {
    Sites sites;
    for (std::size_t i = 0; i < posts_.size(); ++i) sites[i] = posts_[i].failures < campaign_.tries;
    return sites;
}

void Posts::submit(int queue, const std::string& directory) {
    Post& post = posts_.at(queue);
    CampaignQueue& entry = report_.queues.at(queue);
    if (Clock::now() < post.pause_end) return;
    // With that key, a director that has died before noting the job finds it again.
    const Tenancy tenancy{.job = {.command = {"hold", entry.site},
                                  .name = fmt::format("{} at {}", campaign_.name.substr(0, 100), entry.site),
                                  .project = campaign_.project,
                                  .site = entry.site,
                                  .key = fmt::format("{}{}:{}", key_prefix(report_), entry.site,
                                                     number(entry.job.value_or(JobId{}))),
                                  .resources = terrain_.allocation(queue)},
                          .script = "agent.sh",
                          .arguments = {directory, std::to_string(in_milliseconds(campaign_.grace)),
                                        fmt::format("{:.3f}", in_seconds(beat_of(campaign_)))},
                          .files = {{"agent.sh", std::string{built_in("agent.sh")}}}};
    try {
        entry.job = submit_tenancy(gateway_, tenancy).id;
        post = {.has_job = true, .failures = post.failures};
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable) throw;
        note_failure(post, entry, error.what());
    }
}

void Posts::release(int queue) {
    if (const std::optional<JobId> job = report_.queues.at(queue).job) end_tenancy(gateway_, *job);
    report_.queues.at(queue).is_running = false;
}

void Posts::release_all() {
    for (int queue = 0; queue < std::ssize(posts_); ++queue) release(queue);
}

void Posts::note_failed_leg(int queue, const std::string& why, bool is_unreachable, bool is_spare) {
    Record& record = records_.at(queue);
    ++record.failed_legs;
    if (!is_unreachable && (!is_spare || record.failed_legs == 1)) return;
    // Each new try interrupts the work elsewhere.
    const Duration pause = doubled(campaign_.change, is_spare ? std::min(record.failed_legs, 6) : 1);
    record.aside_until = Clock::now() + pause;
    record.why = fmt::format("it is set aside for {}, since {}.", format_duration(pause), printable(why));
}

bool Posts::is_alive(int queue, JobId job) const {
    return report_.queues.at(queue).job == job && !posts_.at(queue).has_ended;
}

std::string Posts::end_of(int queue, int leg, const std::string& name) const {
    return std::string{
        line_after(posts_.at(queue).said, fmt::format("ended {} {} ", leg, name)).value_or("")};
}

}  // namespace htcgrid::workflow::campaign
