#include <algorithm>

#include <htcgrid/client.hpp>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/soft_limits.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/long_output.hpp"
#include "libhtcgrid/client/outputs_of_parents.hpp"
#include "libhtcgrid/client/own_job.hpp"
#include "libhtcgrid/client/sources.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid {
namespace {

/// A task's credential does not let it read its job, whose directory is usually the task's own.
std::string directory_of(api::Gateway& gateway, JobId job) {
    if (api::is_own_job(job)) return fs::current_path();
    return gateway.status_with_work(job).work.value_or(Work{}).directory;
}

/// Describes new tasks as a job of their own, so that the files which they name can be found.
JobDescription as_job(const NewTasks& tasks, const std::string& directory) {
    JobDescription job = job_with_defaults(overlay(TaskSpec{.directory = directory}, tasks.defaults));
    job.array = tasks.array;
    job.lines = tasks.lines;
    job.commands = tasks.commands;
    job.tasks = tasks.tasks;
    job.parameters = tasks.parameters;
    job.replace = tasks.replace;
    job.hold = tasks.hold;
    job.key = tasks.key;
    const bool is_one_task = tasks.array.empty() && tasks.lines.empty() && tasks.commands.empty() &&
                             tasks.tasks.empty() && tasks.parameters.empty();
    if (is_one_task) job.tasks.push_back({.after = tasks.defaults.after});
    check_task_lists(job);
    return job;
}

api::OutputReaders readers_of(api::Gateway& gateway, const JobDescription& job) {
    return {job,
            [&] { return gateway.transport().is_local() && !api::may_run_at_remote_site(gateway, job); }};
}

}  // namespace

Client::Client() : gateway_{std::make_unique<api::Gateway>(api::Gateway::from_environment())} {}
Client::Client(const std::filesystem::path& home) : gateway_{std::make_unique<api::Gateway>(Home{home})} {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

JobId Client::submit(JobDescription job) {
    // A task that submits a job with its whole environment does not mean to pass on these variables.
    std::erase_if(job.environment, [&](const auto& variable) {
        return is_set_by_htcgrid(variable.first, needs_devices(job.resources)) &&
               environment_variable(variable.first.c_str()) == variable.second;
    });
    const bool is_local = gateway_->transport().is_local();
    if (is_local && job.soft_limits.empty()) job.soft_limits = current_soft_limits();
    validate(job);
    api::check_outputs_of_parents(*gateway_, readers_of(*gateway_, job));
    api::check_outputs_within(*gateway_, readers_of(*gateway_, job));
    if (is_local && job.sources.empty()) job.sources = sources_to_submit(job);
    return gateway_->submit(std::move(job)).id;
}

IndexRange Client::add_tasks(JobId job, NewTasks tasks) {
    std::erase_if(tasks.defaults.environment, [&](const auto& variable) {
        return is_set_by_htcgrid(variable.first, true) &&
               environment_variable(variable.first.c_str()) == variable.second;
    });
    const bool follows_tasks =
        !tasks.defaults.after.empty() ||
        std::ranges::any_of(tasks.tasks, [](const TaskSpec& task) { return !task.after.empty(); });
    const bool is_local = gateway_->transport().is_local();
    const bool needs_sources = is_local && !tasks.key.empty() && tasks.sources.empty();
    if (follows_tasks || needs_sources) {
        const JobDescription described = as_job(tasks, directory_of(*gateway_, job));
        if (follows_tasks && !api::is_own_job(job))
            api::check_outputs_of_earlier_tasks(*gateway_, readers_of(*gateway_, described), job);
        if (needs_sources) tasks.sources = sources_to_submit(described);
    }
    const api::AddedTasks added = gateway_->add_tasks(job, std::move(tasks));
    return {added.first, added.last};
}

void Client::close(JobId job) {
    gateway_->act({job}, "close");
}

std::string Client::upload(const std::filesystem::path& file) {
    return api::upload_file(*gateway_, fs::absolute(file));
}

JobStatus Client::status(JobId job) {
    return gateway_->status(job);
}

TaskPage Client::tasks(JobId job, const TaskQuery& query) {
    return gateway_->tasks(job, query);
}

OutputPage Client::output(JobId job, const OutputQuery& query) {
    // A page ends once its output exceeds this size, so that a job's output need not fit in memory.
    constexpr std::size_t bytes_per_page = 256 * mebibyte;
    OutputPage page = gateway_->output(job, query, api::LongStreams::none);
    std::optional<std::string> first_problem;
    std::size_t bytes = 0;
    for (auto task = page.tasks.begin(); task != page.tasks.end(); ++task) {
        if (bytes > bytes_per_page) {
            page.next = task->index;
            page.blocked = false;
            page.tasks.erase(task, page.tasks.end());
            break;
        }
        const std::vector<std::string> problems = api::append_overflows(*gateway_, job, *task);
        if (!first_problem && !problems.empty()) first_problem = problems.front();
        bytes += task->out.size() + task->err.size();
    }
    if (first_problem) throw IncompleteOutput{*first_problem, std::move(page)};
    return page;
}

JobStatus Client::wait(JobId job, std::optional<Duration> timeout) {
    const auto deadline = Clock::now() + std::min<Duration>(timeout.value_or(limits::time), limits::time);
    for (;;) {
        const auto left = std::max(std::chrono::ceil<Duration>(deadline - Clock::now()), Duration{});
        JobStatus status = gateway_->wait({.jobs = {job}, .timeout = left}).at(0);
        if (has_ended(status.state) || Clock::now() >= deadline) return status;
    }
}

std::string Client::why(const Target& target) {
    return gateway_->why(target);
}

std::int64_t Client::fetch(const Target& target, const std::filesystem::path& directory) {
    return api::fetch_files(*gateway_, target, {.directory = directory});
}

std::int64_t Client::cancel(const Target& target) {
    return gateway_->act(target, "cancel").tasks;
}

std::int64_t Client::hold(const Target& target) {
    return gateway_->act(target, "hold").tasks;
}

std::int64_t Client::release(const Target& target) {
    return gateway_->act(target, "release").tasks;
}

std::int64_t Client::retry(const Target& target, const TaskUpdate& update) {
    return gateway_->act(target, "retry", update).tasks;
}

std::int64_t Client::update(const Target& target, const TaskUpdate& update) {
    return gateway_->act(target, "update", update).tasks;
}

std::int64_t Client::purge(const Target& target) {
    return api::purge(*gateway_, target);
}

}  // namespace htcgrid
