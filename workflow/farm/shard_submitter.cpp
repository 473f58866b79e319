#include "workflow/farm/shard_submitter.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/long_output.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/model/explain.hpp"

namespace htcgrid::workflow {
namespace {

using namespace std::chrono_literals;

constexpr int page_size = 10'000;
/// An upload costs two commits, which is less than a larger shard would cost as a part of its task.
constexpr std::int64_t largest_inline_shard = 128 * kibibyte;

std::string name_of_shard(const Shard& shard) {
    return fmt::format("shard {}", shard.number);
}

bool has_failed_or_cancelled(const JobStatus& job) {
    return job.counts.failed + job.counts.cancelled > 0;
}

std::optional<std::string> output_loss(const TaskOutput& output) {
    for (const Overflow& overflow : output.overflow) {
        if (overflow.stream != Stream::out || overflow.is_stored()) continue;
        if (overflow.path.empty()) return "had its output purged before it was merged";
        if (overflow.dropped > 0)
            return fmt::format("printed {} more than the limit overflow_output: make the shards smaller",
                               format_size(overflow.dropped));
    }
    return std::nullopt;
}

}  // namespace

ShardSubmitter::ShardSubmitter(api::Gateway& gateway, JobDescription job, std::string farm_id,
                               std::string suffix)
    : gateway_{gateway}, job_{std::move(job)}, farm_id_{std::move(farm_id)}, suffix_{std::move(suffix)} {}

void ShardSubmitter::find_earlier_jobs(JobId oldest, const std::string& abandoned_id) {
    std::vector<JobStatus> page = gateway_.list(std::nullopt, oldest == JobId{} ? 1 : page_size, false);
    next_id_ = JobId{page.empty() ? 1 : number(page.front().id) + 1};
    for (; oldest != JobId{} && !page.empty() && page.front().id >= oldest;
         page = gateway_.list(page.back().id, page_size, false)) {
        for (const JobStatus& job : page) {
            if (job.key.starts_with("farm-" + farm_id_)) earlier_jobs_[job.id] = job;
            if (abandoned_id.empty() || !job.key.starts_with("farm-" + abandoned_id)) continue;
            gateway_.act({job.id}, "cancel");
            earlier_jobs_[job.id] = job;
        }
    }
}

JobId ShardSubmitter::oldest() const {
    JobId oldest = next_id_;
    for (const auto* const jobs : {&jobs_, &earlier_jobs_}) {
        if (!jobs->empty()) oldest = std::min(oldest, jobs->begin()->first);
    }
    return oldest;
}

std::string ShardSubmitter::key_prefix(const Shard& last_shard) const {
    return fmt::format("farm-{}-{}-", farm_id_, last_shard.digest.substr(0, 32));
}

void ShardSubmitter::await_end(JobId job) {
    while (!has_ended(gateway_.wait({.jobs = {job}, .timeout = 1min}).at(0).state)) {
    }
}

void ShardSubmitter::adopt(const JobStatus& job, std::map<std::string, Target>& tasks) {
    if (job.stopping > 0) await_end(job.id);
    for (const TaskStatus& task : gateway_.tasks(job.id, {.limit = page_size}).tasks) {
        if (task.state != TaskState::failed && task.state != TaskState::cancelled)
            tasks[task.line.value_or("")] = {job.id, task.index};
    }
    jobs_[job.id] = gateway_.status(job.id);
}

std::vector<SubmittedShard> ShardSubmitter::submit_batch(std::vector<Shard> shards, const Shard& last_shard) {
    std::map<std::string, Target> under_way;
    std::erase_if(earlier_jobs_, [&, prefix = key_prefix(last_shard)](const auto& entry) {
        if (!entry.second.key.starts_with(prefix)) return false;
        adopt(entry.second, under_way);
        return true;
    });
    std::vector<SubmittedShard> submitted;
    submitted.reserve(shards.size());
    std::vector<SubmittedShard*> fresh;
    for (Shard& shard : shards) {
        const auto task = under_way.find(name_of_shard(shard));
        SubmittedShard& one = submitted.emplace_back(SubmittedShard{std::move(shard)});
        if (task == under_way.end()) fresh.push_back(&one);
        if (task != under_way.end())
            std::tie(one.job, one.index) = std::pair{task->second.job, task->second.index.value_or(0)};
    }
    ++batches_;
    if (fresh.empty()) return submitted;
    const JobId job = submit(fresh, last_shard);
    for (TaskIndex index = 0; SubmittedShard* const one : fresh)
        std::tie(one->job, one->index) = std::pair{job, ++index};
    return submitted;
}

JobId ShardSubmitter::submit(std::span<SubmittedShard* const> shards, const Shard& last_shard) {
    JobDescription job = job_;

    for (const SubmittedShard* const submitted : shards) {
        const Shard& shard = submitted->shard;
        TaskSpec& task = job.tasks.emplace_back(TaskSpec{.name = name_of_shard(shard)});
        InlineInput& input = task.inline_input.emplace(InlineInput{.suffix = suffix_});
        const auto piece_at = [&](std::int64_t offset) { return shard.piece_at(offset); };
        if (shard.size > largest_inline_shard) {
            input.digest = api::upload_pieces(gateway_, piece_at, task.name);
        } else {
            input.data = piece_at(0);
        }
    }

    job.tasks_digest = job.key = key_prefix(last_shard) + random_token();
    // Later batches get lower priority. Otherwise all would run side by side, and none would end early.
    job.priority = std::max(job_.priority - batches_ + 1, -limits::priority);
    const JobId id = gateway_.submit(std::move(job)).id;
    jobs_[id] = {.id = id, .counts = {.ready = std::ssize(shards)}};
    next_id_ = JobId{number(id) + 1};
    return id;
}

void ShardSubmitter::await(JobId job) {
    gateway_.wait({.jobs = {job}, .timeout = 200ms});
    for (const JobStatus& seen : gateway_.wait({.jobs = jobs()})) jobs_[seen.id] = seen;
}

TaskCounts ShardSubmitter::counts() const {
    TaskCounts sum;
    for (const JobStatus& job : std::views::values(jobs_)) {
        sum.ready += job.counts.held + job.counts.waiting + job.counts.ready;
        sum.running += job.counts.running;
    }
    return sum;
}

std::vector<JobId> ShardSubmitter::jobs() const {
    const auto ids = std::views::keys(jobs_);
    return {ids.begin(), ids.end()};
}

std::vector<ShardResult> ShardSubmitter::results(const std::deque<SubmittedShard>& shards) {
    const JobId job = shards.front().job.value_or(JobId{});
    OutputPage page = gateway_.output(job, {.from = shards.front().index}, api::LongStreams::none);
    std::vector<TaskStatus> tasks;
    if (has_failed_or_cancelled(jobs_.at(job)) || has_failed_or_cancelled(gateway_.status(job)))
        tasks = gateway_.tasks(job, {.from = shards.front().index, .limit = page_size}).tasks;
    std::vector<ShardResult> results;
    for (const SubmittedShard& submitted : shards) {
        if (submitted.job != job || (page.next && submitted.index >= *page.next)) break;
        ShardResult result;
        const auto output = std::ranges::lower_bound(page.tasks, submitted.index, {}, &TaskOutput::index);
        if (output != page.tasks.end() && output->index == submitted.index)
            result.output = std::move(*output);
        if (!tasks.empty()) {
            const TaskStatus& task = tasks.at(submitted.index - shards.front().index);
            // Somebody has retried the task between our two requests.
            if (!has_ended(task.state) ||
                (result.output.attempt != 0 && result.output.attempt != task.attempts))
                break;
            result.is_cancelled = task.state == TaskState::cancelled;
            result.failure = failure_of(job, task, result.output);
        }
        if (!result.failure) result.failure = output_loss(result.output);
        results.push_back(std::move(result));
    }
    return results;
}

std::optional<std::string> ShardSubmitter::failure_of(JobId job, const TaskStatus& task,
                                                      const TaskOutput& output) {
    if (task.state != TaskState::failed || task.history.empty()) return std::nullopt;
    std::string errors = output.err;
    if (errors.empty() && !output.overflow.empty()) {
        for (TaskOutput& ends :
             gateway_.output(job, {task.index, task.index, true}, api::LongStreams::end).tasks)
            errors = std::move(ends.err);
    }
    const std::string_view last_line = split(trim(errors), '\n').back();
    return describe_ending(task.history.back()) +
           (last_line.empty() ? "" : ": " + printable(last_line.substr(0, 200)));
}

std::optional<std::string> ShardSubmitter::read_overflow(JobId job, const TaskOutput& output, Stream stream,
                                                         const std::function<void(std::string_view)>& write) {
    // The gateway need not be told of this delivery, since the farm purges the job.
    const api::StoredStream stored{gateway_, job, output, stream};
    stored.read(std::ssize(stream == Stream::out ? output.out : output.err), stored.size(), write);
    for (const Overflow& overflow : output.overflow) {
        if (overflow.stream != stream || overflow.is_stored()) continue;
        if (auto loss = api::read_overflow(gateway_, job, output, overflow, write)) return loss;
    }
    return std::nullopt;
}

void ShardSubmitter::purge_all_but(const std::deque<SubmittedShard>& shards) {
    std::set<std::optional<JobId>> needed;
    for (const SubmittedShard& submitted : shards) needed.insert(submitted.job);
    std::erase_if(jobs_, [&](const auto& entry) {
        if (needed.contains(entry.first) || !has_ended(entry.second.state)) return false;
        api::purge(gateway_, {entry.first});
        return true;
    });
}

void ShardSubmitter::cancel() {
    jobs_.merge(earlier_jobs_);
    for (const JobId job : std::views::reverse(jobs())) gateway_.act({job}, "cancel");
}

void ShardSubmitter::cancel_and_purge() {
    cancel();
    for (const JobId job : jobs()) {
        await_end(job);
        api::purge(gateway_, {job});
    }
    jobs_.clear();
}

}  // namespace htcgrid::workflow
