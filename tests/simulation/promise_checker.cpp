#include "tests/simulation/promise_checker.hpp"

#include <algorithm>
#include <array>

#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/status.hpp"

namespace htcgrid::simulation {
namespace {

using namespace std::chrono_literals;

/// The ways in which a task can fail by itself, each with the reason that must be recorded.
constexpr std::array<std::pair<wire::Ending, Reason>, 5> task_failures{
    {{wire::EXITED, Reason::exit},
     {wire::SIGNALLED, Reason::signal},
     {wire::COULD_NOT_START, Reason::could_not_start},
     {wire::TIME_LIMIT, Reason::time_limit},
     {wire::OUT_OF_MEMORY, Reason::out_of_memory}}};

std::string label(const AttemptKey& key) {
    return fmt::format("attempt {} at {}.{}", key.number, number(key.job), key.index);
}

std::string task_name(const std::string& job_key, JobId job, TaskIndex index) {
    return fmt::format("task {}.{} of {}", number(job), index, job_key);
}

void check_promise(int which, bool holds, const std::string& subject, const char* otherwise) {
    if (!holds) throw BrokenPromise{fmt::format("promise {}: {} {}", which, subject, otherwise)};
}

bool is_launcher_failure(std::optional<Reason> reason) {
    return reason == Reason::launcher_lost || reason == Reason::launcher_stopped;
}

std::optional<Reason> expected_reason(const wire::Result& result) {
    if (result.ending() == wire::EXITED && result.exit_code() == 0) return std::nullopt;
    for (const auto& [ending, reason] : task_failures) {
        if (ending == result.ending()) return reason;
    }
    return result.ending() == wire::CANCELLED ? Reason::cancelled : Reason::launcher_stopped;
}

}  // namespace

void PromiseChecker::acknowledge(const JobDescription& job, JobId id) {
    world_.trace("{} is job {}", job.key, number(id));
    check_promise(4, jobs_.try_emplace(job.key, id, job).first->second.first == id, job.key,
                  "has become two jobs");
}

void PromiseChecker::note_offline_kill(const std::string& host) {
    world_.trace("{} kills its tasks for want of contact", host);
    check_promise(3, allows_offline_kills_, host, "killed its tasks, though only the services had trouble");
    note_fault(host);
}

void PromiseChecker::note_backup() {
    for (const auto& [key, job] : jobs_) keys_in_backup_.insert(key);
}

void PromiseChecker::note_restore() {
    is_restored_ = true;
    std::erase_if(jobs_, [&](const auto& entry) { return !keys_in_backup_.contains(entry.first); });
}

std::pair<Duration, Outcome> PromiseChecker::begin(const node::Task& task, const std::string& host) {
    world_.trace("{} begins {}", host, label(task.key));
    const std::string name = task_name(task.spec->command.at(1), task.key.job, task.key.index);
    check_promise(2, is_restored_ || find_run(task.key) == nullptr, label(task.key), "ran twice");
    check_promise(2, running_.insert(name).second, name, "runs twice at the same time");
    runs_[task.key] = {.host = host, .began = world_.now(), .task = name};

    const std::string& kind = task.spec->command.at(0);
    const Duration longest = kind == "brief" ? Duration{20ms} : Duration{kind == "long" ? 4s : 30s};
    Outcome outcome{.output = fmt::format("{} of {}", label(task.key), task.spec->command.at(1)),
                    .is_undisturbed = true};
    outcome.result.set_exit_code(0);
    if (world_.one_in(4)) {
        outcome.result.set_ending(task_failures.at(world_.random_below(task_failures.size())).first);
        outcome.result.set_exit_code(1 + world_.random_below(100));
    }
    return {world_.random_up_to(longest), outcome};
}

void PromiseChecker::end(const AttemptKey& attempt, const Outcome& outcome) {
    world_.trace("{} ends as {}, with {}{}", label(attempt), wire::Ending_Name(outcome.result.ending()),
                 outcome.result.exit_code(), outcome.is_undisturbed ? "" : ", cut short");
    Run& run = runs_.at(attempt);
    run.result = outcome.result;
    run.ended = world_.now();
    run.output = outcome.output;
    run.is_undisturbed = outcome.is_undisturbed;
    running_.erase(run.task);
}

const PromiseChecker::Run* PromiseChecker::find_run(const AttemptKey& key) const {
    const auto found = runs_.lower_bound({key.job, key.index, key.number});
    const bool is_it = found != runs_.end() &&
                       AttemptKey{key.job, key.index, key.number, found->first.token} == found->first;
    return is_it ? &found->second : nullptr;
}

void PromiseChecker::check_done(const std::string& task, const std::string& output) const {
    const auto is_its_run = [&](const Run& run) { return run.task == task && run.output == output; };
    const auto is_full_success = [&](const Run& run) {
        return is_its_run(run) && run.is_undisturbed && run.result && !expected_reason(*run.result);
    };
    check_promise(2, std::ranges::any_of(runs_ | std::views::values, is_its_run), task,
                  "lacks its own output");
    check_promise(2, std::ranges::any_of(runs_ | std::views::values, is_full_success), task,
                  "is done, and did not run to its end");
}

void PromiseChecker::check() const {
    const auto stored = store::list_jobs(world_.database().connection(), "ann", {});
    for (const auto& [key, entry] : jobs_) {
        check_promise(1, std::ranges::count(stored, entry.first, &JobStatus::id) == 1, key, "is gone");
        check_job(entry.first, entry.second);
    }
    check_promise(4, is_restored_ || stored.size() == jobs_.size(), "some job", "was never asked for");
}

void PromiseChecker::check_job(JobId id, const JobDescription& job) const {
    db::Connection& connection = world_.database().connection();
    const std::vector<TaskStatus> tasks = store::read_tasks(connection, id, {}).tasks;
    check_promise(1, std::ssize(tasks) == size_of(indices_of(job)), job.key, "lacks tasks");
    std::map<TaskIndex, int> endings;
    for (const api::Event& event : store::job_events(connection, "ann", id, 0, 10'000)) {
        if (!event.tasks || (event.state != TaskState::done && event.state != TaskState::failed)) continue;
        const IndexRange ended = *event.tasks;
        for (std::int64_t i = 0; i < size_of(ended); ++i) ++endings[index_at(ended, i)];
    }
    std::map<TaskIndex, std::string> outputs;
    for (const TaskOutput& output : store::output_page(connection, "ann", id, {}).tasks)
        outputs[output.index] = output.out;
    for (const TaskStatus& task : tasks) {
        const AttemptKey last{id, task.index, task.attempts};
        check_promise(2, endings[task.index] == (task.state == TaskState::cancelled ? 0 : 1), label(last),
                      "is not the one result of its task");
        if (task.state == TaskState::done)
            check_done(task_name(job.key, id, task.index), outputs[task.index]);
        if (is_restored_) continue;
        check_promise(2, task.state != TaskState::done || outputs[task.index].starts_with(label(last) + " "),
                      label(last), "has the output of another attempt");
        const auto later = runs_.lower_bound({id, task.index, task.attempts + 1});
        check_promise(2, later == runs_.end() || later->first.job != id || later->first.index != task.index,
                      label(last), "was followed by a run that is not recorded");
        check_history(id, job, task);
    }
    if (!is_restored_) check_parents(id, job, tasks);
}

void PromiseChecker::check_attempt(const AttemptKey& key, const Attempt& attempt) const {
    const Run* const run = find_run(key);
    check_promise(2, run == nullptr ? !attempt.started : run->host == attempt.host, label(key),
                  "is recorded where it did not run");
    if (is_launcher_failure(attempt.reason)) {
        check_promise(3, are_all_hosts_faulty_ || faulty_hosts_.contains(attempt.host), label(key),
                      "was lost, though only the services had trouble");
        return;
    }
    const auto result = run == nullptr ? std::nullopt : run->result;
    check_promise(2, result.has_value(), label(key), "has a result, and never ended");
    check_promise(5, attempt.reason == Reason::cancelled || (run != nullptr && run->is_undisturbed),
                  label(key), "was cut short, and is blamed for it");
    const wire::Result real = result.value_or(wire::Result{});
    check_promise(
        5, attempt.reason == expected_reason(real) && attempt.exit_code.value_or(0) == real.exit_code(),
        label(key), "did not end as is recorded");
}

void PromiseChecker::check_history(JobId id, const JobDescription& job, const TaskStatus& task) const {
    const std::string subject = to_string(Target{id, task.index});
    check_promise(2, std::ssize(task.history) == task.attempts, subject, "has gaps in its history");
    int failures = 0;
    int losses = 0;
    for (const Attempt& attempt : task.history) {
        check_attempt({id, task.index, attempt.number}, attempt);
        failures +=
            attempt.reason && !is_launcher_failure(attempt.reason) && attempt.reason != Reason::cancelled ? 1
                                                                                                          : 0;
        losses += attempt.reason == Reason::launcher_lost && attempt.started ? 1 : 0;
        if (attempt.number == task.attempts) break;
        check_promise(2, attempt.reason && attempt.reason != Reason::cancelled && failures <= job.retries,
                      subject, "ran again without a cause");
        check_promise(5, losses <= max_losses_, subject, "ran again past its budget of losses");
    }
    if (task.state == TaskState::cancelled) {
        check_promise(5, task.reason == Reason::dependency || cancelled_.contains(id), subject,
                      "was cancelled by nobody");
        return;
    }
    check_promise(5, !task.history.empty() && task.reason == task.history.back().reason, subject,
                  "is blamed on something else than its last attempt");
    if (task.state == TaskState::failed)
        check_promise(5, is_launcher_failure(task.reason) ? losses > max_losses_ : failures > job.retries,
                      subject, "failed with its budget unspent");
}

void PromiseChecker::check_parents(JobId id, const JobDescription& job,
                                   std::span<const TaskStatus> tasks) const {
    for (const auto& [parent, child] : job.edges) {
        const auto first = runs_.lower_bound({id, child, 0});
        if (first == runs_.end() || first->first.job != id || first->first.index != child) continue;
        const TaskStatus& before = tasks[parent - 1];
        const Run* const last_run = find_run({id, parent, before.attempts});
        check_promise(
            2,
            before.state == TaskState::done && last_run != nullptr && last_run->ended <= first->second.began,
            label(first->first), "began before its parent was done");
    }
}

}  // namespace htcgrid::simulation
