// The commands status, list and why.
#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "cli/commands/job_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/node_version.hpp"
#include "libhtcgrid/model/work.hpp"

namespace htcgrid::cli {
namespace {

/// Returns the job's JSON object up to the opening bracket of its list of tasks.
std::string json_up_to_tasks(const JobStatus& job) {
    std::string text = api::to_json(job);
    text.pop_back();
    return text + R"(,"tasks":[)";
}

std::string format_needs(const Resources& needs) {
    std::string text = needs.mode == NodeMode::co ? "a whole node" : count_of(needs.cpus, "core");
    if (needs.nodes > 1) text = count_of(needs.nodes, "whole node");
    if (needs.memory > 0) text += ", " + format_size(needs.memory);
    for (const auto& [name, amount] : amounts_of(needs)) text += ", " + describe_amount(name, amount);
    if (needs.time > Duration{}) text += ", " + format_duration(needs.time);
    return text;
}

std::string format_reported_progress(const JobProgress& progress) {
    // A farm's shards end in any order, and so are counted. A campaign has reached a certain day or step.
    const std::string share = fmt::format("{:.10g} of {:.10g}", progress.done, progress.total);
    return (progress.unit == "shard" ? share + " shards" : progress.unit + " " + share) +
           (progress.failed > 0 ? ", with " + count_of(progress.failed, "failure") : "");
}

std::string shown_command(const Work& work) {
    constexpr std::size_t longest = 1000;
    if (!work.command_label.empty()) return work.command_label;
    const std::string text = format_command(work);
    return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

std::string list_files(std::span<const std::string> files) {
    constexpr std::size_t most = 10;
    const std::string rest =
        files.size() > most ? fmt::format(", and {} more", with_commas(std::ssize(files) - most)) : "";
    return fmt::format("{}{}", fmt::join(files.first(std::min(files.size(), most)), ", "), rest);
}

void add_work_rows(std::vector<TableRow>& rows, const Work& work) {
    for (const auto& [label, text] : {std::pair{"command", shown_command(work)},
                                      {"container", work.container},
                                      {"directory", work.directory},
                                      {"stdin", work.stdin_path},
                                      {"stdout", work.stdout_path},
                                      {"stderr", work.stderr_path},
                                      {"inputs", list_files(work.inputs)},
                                      {"outputs", list_files(work.outputs)}}) {
        if (!text.empty()) rows.push_back({"", label, text});
    }
}

void print_job(const JobStatus& job) {
    print_line(fmt::format("Job {} ({}): {}", number(job.id), printable(job.name), name_of(job.state)) +
               (job.open ? ", and open for more tasks" : ""));
    std::vector<TableRow> rows{
        {"", "tasks", format_counts(job.counts)},
        {"", job.workflow && !job.progress ? "most tasks need" : "each needs", format_needs(job.resources)}};
    if (job.progress) rows.push_back({"", "progress", format_reported_progress(*job.progress)});
    if (job.part_of) rows.push_back({"", "part of", describe({*job.part_of})});
    if (job.notice) rows.push_back({"", "notice", *job.notice});
    if (job.work) add_work_rows(rows, *job.work);
    if (job.has_changed_tasks) {
        rows.push_back({"", "changes",
                        fmt::format("some tasks have other settings, which 'htcgrid status {}.INDEX' shows",
                                    number(job.id))});
    }
    if (job.owner != account_of(::geteuid()).name) rows.push_back({"", "owner", job.owner});
    if (!job.project.empty()) rows.push_back({"", "project", job.project});
    if (job.priority != 0) rows.push_back({"", "priority", std::to_string(job.priority)});
    rows.push_back({"", "submitted", format_time(job.submitted)});
    if (job.started) {
        const std::string time = format_duration(time_between(job.started, job.ended));
        rows.push_back(job.ended ? TableRow{"", "took", time} : TableRow{"", "started", time + " ago"});
    }
    print(format_table(rows));
}

/// Appends the attempt's run time, CPU time, peak memory and host.
void add_usage(TableRow& row, const Attempt& attempt) {
    row.push_back(attempt.started ? format_duration(time_between(attempt.started, attempt.ended)) : "-");
    row.push_back(attempt.cpu_time ? format_duration(*attempt.cpu_time) : "-");
    row.push_back(attempt.peak_memory ? format_size(*attempt.peak_memory) : "-");
    row.push_back(attempt.host.empty() ? "-" : attempt.host);
    if (!attempt.site.empty() && attempt.site != local_site) row.back() += fmt::format(" ({})", attempt.site);
}

std::string format_outcome(const TaskStatus& task) {
    if (!task.reason) return "-";
    if (task.reason == Reason::exit) return fmt::format("exit {}", task.exit_code.value_or(1));
    if (task.reason == Reason::signal) return fmt::format("signal {}", task.signal.value_or(0));
    return std::string{name_of(*task.reason)};
}

void print_overflows(JobId job, const TaskStatus& task) {
    for (const Overflow& overflow : task.overflow) {
        const std::string cut =
            overflow.dropped > 0 ? fmt::format("; {} more were cut", format_size(overflow.dropped)) : "";
        print_line(fmt::format("The {} of {} continues for another {} in {}:{}{}", name_of(overflow.stream),
                               describe({job, task.index}), format_size(overflow.size),
                               overflow.path.starts_with('/') ? printable(overflow.host) : "its output file",
                               printable(overflow.path), cut));
    }
}

void print_task_table(const JobStatus& job, const std::vector<TaskStatus>& tasks) {
    if (tasks.empty()) return;
    const char* last_heading = job.workflow ? "NAME" : "LINE";
    if (!tasks.front().parameters.empty()) last_heading = "PARAMETERS";
    std::vector<TableRow> rows{{"TASK", "STATE", "REASON", "ATTEMPTS", "TIME", "CPU", "MEMORY", "HOST",
                                tasks.front().line ? last_heading : ""}};
    for (const TaskStatus& stored : tasks) {
        const TaskStatus task = with_joined_attempts(stored);
        TableRow& row = rows.emplace_back(TableRow{
            to_string(Target{job.id, task.index}), std::string{name_of(task.state)}, format_outcome(task),
            std::to_string(task.child_job ? std::ssize(task.history) : task.attempts)});
        add_usage(row, task.history.empty() ? Attempt{} : task.history.back());
        constexpr std::size_t longest_line = 100;
        const std::string line = task.line.value_or("");
        row.push_back(line.size() > longest_line ? line.substr(0, longest_line) + "..." : line);
    }
    print("\n" + format_table(rows));
    for (const TaskStatus& task : tasks) print_overflows(job.id, task);
}

void print_task(const JobStatus& job, const TaskStatus& task) {
    print_line(fmt::format("Task {} ({}): {}{}", to_string(Target{job.id, task.index}), printable(job.name),
                           name_of(task.state), task.reason ? " (" + format_outcome(task) + ")" : ""));
    std::vector<TableRow> facts;
    if (task.line && task.parameters.empty())
        facts.push_back({"", job.workflow ? "name" : "line", *task.line});
    if (!task.parameters.empty()) facts.push_back({"", "parameters", task.line.value_or("")});
    if (task.child_job) facts.push_back({"", "runs as", describe({*task.child_job})});
    const Work now = task.work.value_or(Work{});
    add_work_rows(facts, now);
    facts.push_back({"", "needs", format_needs(now.resources)});
    print(format_table(facts));
    std::vector<TableRow> rows{{"ATTEMPT", "STARTED", "TIME", "CPU", "MEMORY", "HOST", "OUTCOME"}};
    for (const Attempt& attempt : task.history) {
        TableRow& row =
            rows.emplace_back(TableRow{std::to_string(attempt.number),
                                       attempt.started ? format_time(*attempt.started) : "start not seen"});
        add_usage(row, attempt);
        row.push_back(describe_ending(attempt));
    }
    if (!task.history.empty()) print("\n" + format_table(rows));
    for (const Attempt& attempt : task.history) {
        const Work then = attempt.work.value_or(now);
        if (then.resources != now.resources)
            print_line(fmt::format("Attempt {} had {}.", attempt.number, format_needs(then.resources)));
        if (format_command(then) != format_command(now))
            print_line(fmt::format("Attempt {} ran: {}", attempt.number, printable(shown_command(then))));
        if (then.directory != now.directory)
            print_line(fmt::format("Attempt {} ran in {}.", attempt.number, printable(then.directory)));
        if (then.container != now.container)
            print_line(
                fmt::format("Attempt {} had the container {}.", attempt.number, quote(then.container)));
    }
    print_overflows(job.id, task);
}

void print_one_task(api::Gateway& gateway, const JobStatus& job, TaskIndex index, bool as_json) {
    const TaskPage page = gateway.tasks(job.id, {.from = index, .limit = 1, .with_work = true});
    if (page.tasks.empty() || page.tasks.front().index != index) fail_no_such({job.id, index});
    as_json ? print_line(json_up_to_tasks(job) + api::to_json(page.tasks.front()) + "]}")
            : print_task(job, with_joined_attempts(page.tasks.front()));
}

/// An administrator sees another user's job, but not its files.
bool has_files_for_us(api::Gateway& gateway, JobId job) {
    try {
        return api::has_unfetched_files(gateway, {job});
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;
        return false;
    }
}

void print_status(api::Gateway& gateway, const Selection& selection, const StatusCommand& command) {
    const JobStatus job = gateway.status_with_work(selection.job);
    if (const auto index = selection.target().index)
        return print_one_task(gateway, job, *index, command.json);
    const bool shows_tasks = command.lists_tasks || command.state || selection.tasks;
    if (command.json)
        return shows_tasks ? print_json_with_tasks(gateway, job, command.state, selection.tasks)
                           : print_line(api::to_json(job));
    print_job(job);
    if (has_ended(job.state) && has_files_for_us(gateway, job.id))
        print_line(fmt::format("Its output files are waiting for 'htcgrid fetch {}'.", number(job.id)));
    if (shows_tasks)
        for_each_page(gateway, selection, command.state,
                      [&](const auto& tasks) { print_task_table(job, tasks); });
}

bool is_listed_by(const ListCommand& command, const JobStatus& job) {
    return (!command.name || has_name(job, *command.name)) &&
           (command.states.empty() || std::ranges::count(command.states, job.state) > 0) &&
           job.submitted >= command.since.value_or(Timestamp::min()) &&
           job.submitted < command.until.value_or(Timestamp::max());
}

}  // namespace

void print_json_with_tasks(api::Gateway& gateway, const JobStatus& job, std::optional<TaskState> state,
                           std::optional<IndexRange> range) {
    std::string text = json_up_to_tasks(job);
    const char* separator = "";
    for_each_page(gateway, {job.id, range}, state, [&](const std::vector<TaskStatus>& tasks) {
        for (const TaskStatus& task : tasks)
            text.append(std::exchange(separator, ",")).append(api::to_json(task));
        print(std::exchange(text, {}));
    });
    print_line("]}");
}

int status(const StatusCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    for (const Selection& selection : resolve_selections(gateway, command.target))
        print_status(gateway, selection, command);
    return exit_success;
}

int list(const ListCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    api::UserChoice users = command.users;
    // At a site root runs no tasks, so its own list would always be empty.
    if (!users.is_set() && ::geteuid() == 0 && gateway.transport().is_local() &&
        gateway.transport().home() == nullptr)
        users.all_users = true;
    gateway.choose_users(users);
    // An administrator's list shows every job, so that no user can hide one.
    const bool shows_parts = command.with_parts || users.is_set();
    std::vector<JobStatus> jobs;
    // Jobs are numbered in about the order of their submissions, but one may take a while to be stored.
    const Timestamp oldest = command.since ? *command.since - std::chrono::hours{1} : Timestamp::min();
    for_each_job(gateway, std::nullopt, command.unfinished, [&](const JobStatus& job) {
        if (is_listed_by(command, job) && (shows_parts || !job.part_of)) jobs.push_back(job);
        return std::ssize(jobs) < command.limit.value_or(highest_index) && job.submitted >= oldest;
    });
    std::ranges::reverse(jobs);
    std::vector<TableRow> rows{{"JOB", "NAME", "STATE", "SUBMITTED", "TASKS"}};
    for (const JobStatus& job : jobs) {
        rows.push_back({std::to_string(number(job.id)), job.name, std::string{name_of(job.state)},
                        format_time(job.submitted),
                        job.progress ? format_reported_progress(*job.progress) : format_counts(job.counts)});
        if (users.all_users) rows.back().insert(rows.back().begin() + 1, job.owner);
    }
    if (users.all_users) rows.front().insert(rows.front().begin() + 1, "USER");
    if (command.json) {
        print_line(api::to_json(api::JobList{jobs}));
    } else {
        jobs.empty() ? note("No jobs.") : print(format_table(rows));
    }
    return exit_success;
}

int why(const WhyCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    for (const Target& target : resolve_targets(gateway, command.target)) {
        const api::Explanation explanation{gateway.why(target)};
        print_line(command.json ? api::to_json(explanation) : printable(explanation.why));
    }
    return exit_success;
}

}  // namespace htcgrid::cli
