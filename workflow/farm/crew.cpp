#include "workflow/farm/crew.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "libhtcgrid/api/long_output.hpp"
#include "libhtcgrid/api/transfer.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {
namespace {

using namespace std::chrono_literals;

constexpr int whole_batch = 10'000;

std::string name_of_shard(const Shard& shard) {
    return fmt::format("shard {}", shard.number);
}

bool has_mishaps(const JobStatus& job) {
    return job.counts.failed + job.counts.cancelled > 0;
}

std::optional<std::string> failure_of(const TaskStatus& task, const TaskOutput& output) {
    if (task.state != TaskState::failed || task.history.empty()) return std::nullopt;
    const std::string_view last_words = split(trim(output.err), '\n').back();
    return describe_ending(task.history.back()) +
           (last_words.empty() ? "" : ": " + printable(last_words.substr(0, 200)));
}

std::optional<std::string> loss_in(const TaskOutput& output) {
    for (const Overflow& overflow : output.overflow) {
        if (overflow.stream != Stream::out) continue;
        if (overflow.path.empty()) return "had its output purged before it was merged";
        if (overflow.dropped > 0)
            return fmt::format("printed {} more than the limit overflow_output: make the shards smaller",
                               format_size(overflow.dropped));
    }
    return std::nullopt;
}

}  // namespace

Crew::Crew(api::Gateway& gateway, JobDescription job, std::string farm_id, std::string suffix)
    : gateway_{gateway}, job_{std::move(job)}, farm_id_{std::move(farm_id)}, suffix_{std::move(suffix)} {}

void Crew::look_back(JobId oldest, const std::string& abandoned_id) {
    std::vector<JobStatus> page = gateway_.list(std::nullopt, oldest == JobId{} ? 1 : whole_batch, false);
    next_id_ = JobId{page.empty() ? 1 : number(page.front().id) + 1};
    for (; oldest != JobId{} && !page.empty() && page.front().id >= oldest;
         page = gateway_.list(page.back().id, whole_batch, false)) {
        for (const JobStatus& job : page) {
            if (job.key.starts_with("farm-" + farm_id_)) leftovers_[job.id] = job;
            if (abandoned_id.empty() || !job.key.starts_with("farm-" + abandoned_id)) continue;
            gateway_.act({job.id}, "cancel");
            leftovers_[job.id] = job;
        }
    }
}

JobId Crew::oldest() const {
    JobId oldest = next_id_;
    for (const auto* const jobs : {&jobs_, &leftovers_}) {
        if (!jobs->empty()) oldest = std::min(oldest, jobs->begin()->first);
    }
    return oldest;
}

std::string Crew::key_prefix(const Shard& batch) const {
    return fmt::format("farm-{}-{}-", farm_id_, batch.digest.substr(0, 32));
}

void Crew::await_end(JobId job) {
    while (!has_ended(gateway_.wait({.jobs = {job}, .timeout = 1min}).at(0).state)) {
    }
}

void Crew::adopt(const JobStatus& job, std::map<std::string, Target>& tasks) {
    if (job.stopping > 0) await_end(job.id);
    for (const TaskStatus& task : gateway_.tasks(job.id, {.limit = whole_batch}).tasks) {
        if (task.state != TaskState::failed && task.state != TaskState::cancelled)
            tasks[task.line.value_or("")] = {job.id, task.index};
    }
    jobs_[job.id] = gateway_.status(job.id);
}

std::vector<PlacedShard> Crew::place(std::vector<Shard> shards, const Shard& batch) {
    std::map<std::string, Target> under_way;
    std::erase_if(leftovers_, [&, prefix = key_prefix(batch)](const auto& entry) {
        if (!entry.second.key.starts_with(prefix)) return false;
        adopt(entry.second, under_way);
        return true;
    });
    std::vector<PlacedShard> placed;
    placed.reserve(shards.size());
    std::vector<PlacedShard*> fresh;
    for (Shard& shard : shards) {
        const auto task = under_way.find(name_of_shard(shard));
        PlacedShard& one = placed.emplace_back(PlacedShard{std::move(shard)});
        if (task == under_way.end()) fresh.push_back(&one);
        if (task != under_way.end())
            std::tie(one.job, one.index) = std::pair{task->second.job, task->second.index.value_or(0)};
    }
    ++batches_;
    if (fresh.empty()) return placed;
    const JobId job = submit(fresh, batch);
    for (TaskIndex index = 0; PlacedShard* const one : fresh)
        std::tie(one->job, one->index) = std::pair{job, ++index};
    return placed;
}

JobId Crew::submit(std::span<PlacedShard* const> shards, const Shard& batch) {
    wire::Plan plan;
    for (const PlacedShard* const placed : shards) {
        const Shard& shard = placed->shard;
        wire::Plan::Task& task = *plan.add_tasks();
        task.set_name(name_of_shard(shard));
        wire::Feed& feed = *task.mutable_feed();
        feed.set_suffix(suffix_);
        const auto piece_at = [&](std::int64_t offset) { return shard.piece_at(offset); };
        if (shard.size > limits::file_piece_bytes) {
            feed.set_digest(api::upload_pieces(gateway_, piece_at, task.name()));
        } else {
            feed.set_data(piece_at(0));
        }
    }
    api::PlannedJob request{job_, plan.SerializeAsString()};
    request.job.key = key_prefix(batch) + random_token();
    // Or all batches would share the slots, and none would end until all did.
    request.job.priority = std::max(job_.priority - batches_ + 1, -limits::priority);
    const JobId id = gateway_.submit_plan(std::move(request)).id;
    jobs_[id] = {.id = id, .counts = {.ready = std::ssize(shards)}};
    next_id_ = JobId{number(id) + 1};
    return id;
}

void Crew::await(JobId job) {
    gateway_.wait({.jobs = {job}, .timeout = 200ms});
    for (const JobStatus& seen : gateway_.wait({.jobs = jobs()})) jobs_[seen.id] = seen;
}

TaskCounts Crew::counts() const {
    TaskCounts sum;
    for (const JobStatus& job : std::views::values(jobs_)) {
        sum.ready += job.counts.held + job.counts.waiting + job.counts.ready;
        sum.running += job.counts.running;
    }
    return sum;
}

std::vector<JobId> Crew::jobs() const {
    const auto ids = std::views::keys(jobs_);
    return {ids.begin(), ids.end()};
}

std::vector<ShardResult> Crew::results(const std::deque<PlacedShard>& shards) {
    const JobId job = shards.front().job.value_or(JobId{});
    OutputPage page = gateway_.output(job, {.from = shards.front().index});
    std::vector<TaskStatus> tasks;
    if (has_mishaps(jobs_.at(job)) || has_mishaps(gateway_.status(job)))
        tasks = gateway_.tasks(job, {.from = shards.front().index, .limit = whole_batch}).tasks;
    std::vector<ShardResult> results;
    for (const PlacedShard& placed : shards) {
        if (placed.job != job || (page.next && placed.index >= *page.next)) break;
        ShardResult result;
        const auto output = std::ranges::lower_bound(page.tasks, placed.index, {}, &TaskOutput::index);
        if (output != page.tasks.end() && output->index == placed.index) result.output = std::move(*output);
        if (!tasks.empty()) {
            const TaskStatus& task = tasks.at(placed.index - shards.front().index);
            // Somebody has retried it between our two questions.
            if (!has_ended(task.state) ||
                (result.output.attempt != 0 && result.output.attempt != task.attempts))
                break;
            result.is_cancelled = task.state == TaskState::cancelled;
            result.failure = failure_of(task, result.output);
        }
        if (!result.failure) result.failure = loss_in(result.output);
        results.push_back(std::move(result));
    }
    return results;
}

std::optional<std::string> Crew::read_overflow(JobId job, const TaskOutput& output, Stream stream,
                                               const std::function<void(std::string_view)>& write) {
    const auto overflow = std::ranges::find(output.overflow, stream, &Overflow::stream);
    if (overflow == output.overflow.end()) return std::nullopt;
    return api::read_overflow(gateway_, job, output, *overflow, write);
}

void Crew::dismiss_all_but(const std::deque<PlacedShard>& shards) {
    std::set<std::optional<JobId>> needed;
    for (const PlacedShard& placed : shards) needed.insert(placed.job);
    std::erase_if(jobs_, [&](const auto& entry) {
        if (needed.contains(entry.first) || !has_ended(entry.second.state)) return false;
        api::purge(gateway_, {entry.first});
        return true;
    });
}

void Crew::cancel() {
    jobs_.merge(leftovers_);
    for (const JobId job : std::views::reverse(jobs())) gateway_.act({job}, "cancel");
}

void Crew::disband() {
    cancel();
    for (const JobId job : jobs()) {
        await_end(job);
        api::purge(gateway_, {job});
    }
    jobs_.clear();
}

}  // namespace htcgrid::workflow
