#include "workflow/farm/farm_jobs.hpp"

#include <algorithm>
#include <ranges>
#include <thread>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid::workflow {
namespace {

using namespace std::chrono_literals;

constexpr int page_size = 10'000;
constexpr const char* output_label = "farm_output";

std::string name_of_task(const Shard& shard) {
    return fmt::format("shard {} ({})", shard.number, shard.digest.substr(0, 12));
}

/// Some programs tell a file's format by its suffix.
std::string suffix_of(const std::string& path) {
    const std::string suffix = fs::path{path}.extension();
    return suffix.size() < 10 && is_utf8(suffix) ? suffix : "";
}

std::string input_suffix(const std::string& input, RecordFormat format) {
    std::string own = suffix_of(std::string{without_compression_suffix(input)});
    if (!own.empty()) return own;
    return format == RecordFormat::lines ? ".txt" : fmt::format(".{}", name_of(format));
}

bool has_result_placeholder(const std::string& text) {
    return fill_in_result(text, "") != text;
}

/// The variables are left out, since each login has others.
std::string digest_of_request(JobDescription job) {
    job.environment.clear();
    job.inherited.clear();
    job.submitted_by.reset();
    return sha256(api::to_json(job));
}

JobStatus cancel_and_await(api::Gateway& gateway, JobStatus job) {
    if (!has_ended(job.state)) gateway.act({job.id}, "cancel");
    while (!has_ended(job.state)) job = gateway.wait({.jobs = {job.id}, .timeout = 1min}).at(0);
    return job;
}

}  // namespace

bool is_job_of_farm(const JobStatus& job, const std::string& farm_id) {
    return job.key.starts_with("farm-" + farm_id);
}

std::optional<fs::path> output_of_farm_job(api::Gateway& gateway, const JobStatus& job) {
    if (!is_job_of_farm(job, "")) return std::nullopt;
    // The labels come with the tasks, of which one is enough here.
    const auto last = static_cast<TaskIndex>(job.counts.total());
    for (const api::ListedJob& listed : gateway.listing({.jobs = {job.id}, .from = Target{job.id, last}})) {
        if (listed.labels.contains(output_label)) return listed.labels.at(output_label);
    }
    return std::nullopt;
}

JobStatuses find_farm_jobs(api::Gateway& gateway, const std::string& farm_id, JobId oldest) {
    JobStatuses jobs;
    if (oldest == JobId{}) return jobs;
    for (std::vector<JobStatus> page = gateway.list(std::nullopt, page_size, false);
         !page.empty() && page.front().id >= oldest; page = gateway.list(page.back().id, page_size, false)) {
        for (const JobStatus& job : page) {
            if (is_job_of_farm(job, farm_id)) jobs[job.id] = job;
        }
    }
    return jobs;
}

void forget_missing_jobs(wire::FarmState& state, const JobStatuses& jobs) {
    const auto is_missing = [&](const auto& entry) { return !jobs.contains(JobId{entry.job()}); };
    for (wire::FarmState::Failure& failure : *state.mutable_failures()) {
        if (is_missing(failure)) failure.clear_job();
    }
    auto& ranges = *state.mutable_unpurged();
    ranges.erase(std::ranges::remove_if(ranges, is_missing).begin(), ranges.end());
    for (auto entry = state.mutable_last_merged()->begin(); entry != state.mutable_last_merged()->end();)
        entry =
            jobs.contains(JobId{entry->first}) ? std::next(entry) : state.mutable_last_merged()->erase(entry);
}

void discard_farm_jobs(api::Gateway& gateway, const std::string& farm_id, JobId oldest) {
    for (const auto& [id, job] : find_farm_jobs(gateway, farm_id, oldest)) {
        cancel_and_await(gateway, job);
        api::purge(gateway, {id});
    }
}

FarmJobs::FarmJobs(api::Gateway& gateway, JobDescription job, const fs::path& output,
                   const std::string& input_name, const ShardCutter& cutter, wire::FarmState& state)
    : gateway_{gateway},
      job_{std::move(job)},
      cutter_{cutter},
      state_{state},
      input_suffix_{input_suffix(input_name, cutter.rules().format.value_or(RecordFormat::lines))} {
    if (has_result_placeholder(job_.shell) || std::ranges::any_of(job_.command, has_result_placeholder))
        result_suffix_ = suffix_of(output);
    if (has_result_placeholder(job_.shell)) job_.shell = refer_to_result_file(job_.shell);
    if (job_.name.empty()) job_.name = "farm " + printable(output.filename().native().substr(0, 60));
    job_.open = true;
    job_.streams.at_end = true;
    job_.labels[output_label] = fs::absolute(output);
    request_ = digest_of_request(job_);
}

void FarmJobs::take_over() {
    jobs_ = find_farm_jobs(gateway_, state_.id(), JobId{state_.oldest_job()});
    forget_missing_jobs(state_, jobs_);
    for (auto& [id, job] : jobs_) {
        const auto is_of_job = [id = number(id)](const auto& failure) { return failure.job() == id; };
        if (job.open && job.counts.cancelled == 0 && state_.request() == request_ && !current_) {
            current_ = id;
            current_size_ = job.counts.total();
            if (job.counts.failed > 0) gateway_.act({id}, "retry");
        } else if (job.open || std::ranges::none_of(state_.failures(), is_of_job)) {
            job = cancel_and_await(gateway_, job);
        }
        adopt_tasks(job, current_ == id);
    }
    // A job that has achieved nothing is not worth its place in the list.
    std::erase_if(jobs_, [&](const auto& entry) {
        if (!has_ended(entry.second.state) || entry.second.counts.done > 0 || !state_.copies_input())
            return false;
        api::purge(gateway_, {entry.first});
        return true;
    });
    forget_missing_jobs(state_, jobs_);
    state_.set_request(request_);
    if (!jobs_.empty()) return state_.set_oldest_job(number(jobs_.begin()->first));
    const std::vector<JobStatus> newest = gateway_.list(std::nullopt, 1, false);
    state_.set_oldest_job(newest.empty() ? 1 : number(newest.front().id) + 1);
}

void FarmJobs::adopt_tasks(const JobStatus& job, bool takes_failed) {
    const auto merged = state_.last_merged().find(number(job.id));
    for (std::optional<TaskIndex> next = merged == state_.last_merged().end() ? 1 : merged->second + 1;
         next;) {
        const TaskPage page = gateway_.tasks(job.id, {.from = *next, .limit = page_size});
        for (const TaskStatus& task : page.tasks) {
            if (takes_failed || (task.state != TaskState::failed && task.state != TaskState::cancelled))
                adopted_[task.line.value_or("")] = {job.id, task.index};
        }
        next = page.next;
    }
}

bool FarmJobs::is_retried(const wire::FarmState::Failure& failure) {
    if (failure.job() == 0) return false;
    if (JobId{failure.job()} == current_) return true;
    const TaskPage page = gateway_.tasks(JobId{failure.job()}, {.from = failure.index(), .limit = 1});
    return !page.tasks.empty() && page.tasks[0].state != TaskState::failed &&
           page.tasks[0].state != TaskState::cancelled;
}

TaskSpec FarmJobs::task_for(const Shard& shard) {
    // An upload costs two commits, which is less than a larger shard would cost as a part of its task.
    constexpr std::int64_t largest_inline_shard = 128 * kibibyte;
    const std::string& header = cutter_.header();
    InlineInput input{.suffix = input_suffix_};
    if (cutter_.is_in_place()) {
        input.data = header;
        input.range = cutter_.input().place().value_or(FileRange{});
        input.range->offset = shard.offset;
        input.range->size = shard.size;
    } else if (shard.size <= largest_inline_shard) {
        input.data = header + shard.read(0, shard.size);
    } else {
        // A header is never larger than a piece.
        const auto piece_at = [&](std::int64_t offset) {
            if (offset > 0) return shard.read(offset - std::ssize(header), limits::file_piece_bytes);
            return header + shard.read(0, limits::file_piece_bytes - std::ssize(header));
        };
        input.digest = api::upload_pieces(gateway_, piece_at, name_of_task(shard));
    }
    TaskSpec task{.name = name_of_task(shard)};
    task.inline_input = std::move(input);
    task.result_suffix = result_suffix_;
    return task;
}

void FarmJobs::start_job() {
    close();
    JobDescription job = job_;
    // With a command the job would begin with a task that has no shard.
    job.command.clear();
    job.shell.clear();
    job.key = fmt::format("farm-{}-{}", state_.id(), random_token());
    const JobId id = gateway_.submit(std::move(job)).id;
    jobs_[id] = {.id = id, .open = true};
    current_ = id;
    current_size_ = 0;
}

std::vector<Target> FarmJobs::submit(std::span<const Shard> shards) {
    NewTasks fresh{.defaults = {.command = job_.command, .shell = job_.shell}};
    std::vector<Target> tasks;
    for (const Shard& shard : shards) {
        auto adopted = adopted_.extract(name_of_task(shard));
        tasks.push_back(adopted ? adopted.mapped() : Target{});
        if (!adopted) fresh.tasks.push_back(task_for(shard));
    }
    const std::int64_t count = std::ssize(fresh.tasks);
    if (count == 0) return tasks;
    if (!current_ || current_size_ + count > limits::tasks_per_job) start_job();
    const JobId job = current_.value_or(JobId{});
    TaskIndex index = 0;
    try {
        index = gateway_.add_tasks(job, std::move(fresh)).first;
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::conflict || is_open(job)) throw;
        return {};
    }
    current_size_ += count;
    jobs_[job].counts.ready += count;
    for (Target& task : tasks) {
        if (!task.index) task = {job, index++};
    }
    return tasks;
}

std::optional<std::string> FarmJobs::try_header(const std::function<bool()>& is_interrupted) {
    JobDescription trial = job_;
    trial.open = false;
    trial.labels.clear();
    trial.priority = add_priorities(trial.priority, 1);
    TaskSpec& task = trial.tasks.emplace_back(TaskSpec{.name = "header"});
    task.inline_input = InlineInput{.data = cutter_.header(), .suffix = input_suffix_};
    task.result_suffix = result_suffix_;
    JobStatus job{.id = gateway_.submit(std::move(trial)).id};
    while (!has_ended(job.state) && !is_interrupted())
        job = gateway_.wait({.jobs = {job.id}, .timeout = 200ms}).at(0);
    job = cancel_and_await(gateway_, job);
    const OutputPage page = gateway_.output(job.id, {});
    api::purge(gateway_, {job.id});
    if (job.state != TaskState::done) return std::nullopt;
    return page.tasks.empty() ? "" : page.tasks.front().out;
}

void FarmJobs::await_change() {
    // Results are read in batches, since a request for each would cost more than a brief shard does.
    std::this_thread::sleep_until(next_poll_);
    api::WaitRequest request{.jobs = ids(), .until = api::Until::change, .timeout = 200ms};
    for (const JobStatus& job : std::views::values(jobs_)) request.version += job.version;
    for (const JobStatus& seen : gateway_.wait(request)) jobs_[seen.id] = seen;
    next_poll_ = Clock::now() + 30ms;
}

TaskCounts FarmJobs::counts() const {
    TaskCounts sum;
    for (const JobStatus& job : std::views::values(jobs_)) {
        sum.ready += job.counts.held + job.counts.waiting + job.counts.ready;
        sum.running += job.counts.running;
    }
    return sum;
}

std::vector<JobId> FarmJobs::ids() const {
    const auto ids = std::views::keys(jobs_);
    return {ids.begin(), ids.end()};
}

TaskCounts FarmJobs::with_unmerged_failures(TaskCounts shards) const {
    if (!current_) return shards;
    const TaskCounts& tasks = jobs_.at(*current_).counts;
    const auto merged =
        std::ranges::count(state_.failures(), number(*current_), &wire::FarmState::Failure::job);
    const std::int64_t failed = std::clamp<std::int64_t>(tasks.failed - merged, 0, shards.done);
    const std::int64_t cancelled = std::min(tasks.cancelled, shards.done - failed);
    shards.done -= failed + cancelled;
    shards.failed += failed;
    shards.cancelled += cancelled;
    return shards;
}

void FarmJobs::report_progress(const TaskCounts& shards) {
    api::ProgressReport report{{.unit = "shard",
                                .done = static_cast<double>(shards.done),
                                .total = static_cast<double>(shards.total()),
                                .failed = shards.failed},
                               ids()};
    if (report.earlier_jobs.empty()) return;
    const JobId newest = report.earlier_jobs.back();
    report.earlier_jobs.pop_back();
    gateway_.report_progress(newest, report);
}

void FarmJobs::close() {
    if (const auto job = std::exchange(current_, std::nullopt)) gateway_.act({*job}, "close");
}

void FarmJobs::cancel() {
    // A job that is cancelled while it is open would be open again after a retry, and never end.
    close();
    for (const JobId job : ids()) {
        if (!has_ended(gateway_.status(job).state)) gateway_.act({job}, "cancel");
    }
}

}  // namespace htcgrid::workflow
