// submit and run.
#include <cstdlib>
#include <thread>

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output_printer.hpp"
#include "cli/progress.hpp"
#include "cli/terminal.hpp"
#include "cli/watch.hpp"
#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/program.hpp"

namespace htcgrid::cli {
namespace {

/// One object, or {"jobs": [...]} for a multijob.
void print_json_of(const std::vector<std::string>& objects) {
    print_line(objects.size() == 1 ? objects.front()
                                   : fmt::format(R"({{"jobs":[{}]}})", fmt::join(objects, ",")));
}

int show_dry_run(const std::vector<Submission>& submissions) {
    std::vector<std::string> objects;
    objects.reserve(submissions.size());
    for (const Submission& submission : submissions) objects.push_back(api::to_json(submission.job));
    print_json_of(objects);
    return exit_success;
}

/// If the gateway refuses one, those before it are cancelled.
std::vector<api::Submitted> submit_all(api::Gateway& gateway, std::vector<Submission> jobs) {
    std::vector<api::Submitted> submitted;
    try {
        for (Submission& job : jobs) submitted.push_back(send(gateway, std::move(job)));
    } catch (const Error& error) {
        if (submitted.empty()) throw;
        for (const api::Submitted& earlier : submitted) {
            if (earlier.created) gateway.act({earlier.id}, "cancel");
        }
        fail(error.kind(), "subjob {}: {}. Those before it have been cancelled", submitted.size() + 1,
             error.what());
    }
    return submitted;
}

/// The main thread then sees the job end like any other. A second signal does not wait for that.
void cancel_on_signal(const SignalWaiter& signals, const api::Destination& destination, JobId job) {
    std::thread{[signals, destination, job] {
        const auto next_signal = [&] {
            while (!signals.wait(std::chrono::hours{1})) {
            }
        };
        next_signal();
        note(fmt::format("\nhtcgrid: cancelling job {}", number(job)));
        const int status = run_program("htcgrid", [&] {
            api::Gateway{destination}.act({job}, "cancel");
            next_signal();
            return exit_task_failed;
        });
        std::_Exit(status);
    }}.detach();
}

JobStatus print_until_it_ends(api::Gateway& gateway, JobId job, bool is_silent) {
    ProgressBar bar;
    OutputPrinter printer{gateway, {job}, {STDOUT_FILENO, STDERR_FILENO}, [&] { bar.hide(); }};
    // A task may run again, and only a person can tell the output of its two attempts apart.
    const bool is_live = ::isatty(STDOUT_FILENO) == 1;
    auto explain_at = bar.is_enabled() ? Clock::now() + std::chrono::seconds{2} : Clock::time_point::max();
    const auto on_change = [&](std::span<const JobStatus> jobs) {
        const TaskCounts& counts = jobs.front().counts;
        if (!is_silent && counts.ended() > 0) printer.print_ended();
        if (!is_silent && is_live && counts.running > 0 && !printer.print_ended()) printer.print_running();
        if (!jobs.front().started && Clock::now() > explain_at) {
            explain_at = Clock::time_point::max();
            bar.hide();
            note(gateway.why({job}));
        }
        const bool speaks_for_itself = counts.total() == 1 && counts.running == 1;
        speaks_for_itself || printer.is_mid_line() ? bar.hide() : bar.show(jobs);
        return true;
    };
    WatchOptions watch{.on_change = on_change};
    if (bar.is_enabled()) watch.redraw_interval = ProgressBar::redraw_interval;
    JobStatus status = watch_jobs(gateway, {job}, watch).front();
    if (!is_silent) printer.print_all();
    return status;
}

int exit_status_of(const TaskStatus& task) {
    if (task.state == TaskState::done) return exit_success;
    if (task.state == TaskState::cancelled) return exit_task_failed;
    if (task.reason == Reason::could_not_start) return 127;
    if (task.signal) return 128 + *task.signal;
    return std::max(task.exit_code.value_or(0), int{exit_task_failed});
}

}  // namespace

int submit(const SubmitOptions& options) {
    api::Gateway gateway = api::Gateway::from_environment();
    std::vector<Submission> submissions = prepare_submissions(options, gateway);
    if (submissions.front().is_dry_run) return show_dry_run(submissions);
    for (Submission& submission : submissions) complete(gateway, submission, options);
    std::vector<std::string> objects;
    for (const api::Submitted& submitted : submit_all(gateway, std::move(submissions))) {
        objects.push_back(api::to_json(submitted));
        if (!options.json) print_line(std::to_string(number(submitted.id)));
    }
    if (options.json) print_json_of(objects);
    return exit_success;
}

int run(const SubmitOptions& options) {
    if (options.at_front_end) return run_at_front_end(options);
    api::Gateway gateway = api::Gateway::from_environment();
    std::vector<Submission> submissions = prepare_submissions(options, gateway);
    if (submissions.front().is_dry_run) return show_dry_run(submissions);
    if (submissions.size() > 1)
        refuse("a multiJob is several jobs: use 'htcgrid submit', and then 'htcgrid wait'");
    complete(gateway, submissions.front(), options);
    const SignalWaiter signals{SIGINT, SIGTERM, SIGPIPE};
    const JobId id = send(gateway, std::move(submissions.front())).id;
    cancel_on_signal(signals, gateway.transport().destination(), id);

    JobStatus job;
    try {
        job = print_until_it_ends(gateway, id, options.json);
    } catch (const Error& error) {
        // With nobody left to read, as after `| head`, the rest would run for nothing.
        if (SignalWaiter{SIGPIPE}.wait({})) {
            gateway.act({id}, "cancel");
            return exit_task_failed;
        }
        fail(error.kind(), "{0}. Job {1} is kept: see 'htcgrid wait {1}' and 'htcgrid cat {1}'", error.what(),
             number(id));
    }
    if (options.json) print_json_with_tasks(gateway, job, std::nullopt);
    if (job.counts.total() > 1 || job.state == TaskState::done) {
        conclude(gateway, job, true);
        return job.state == TaskState::done ? exit_success : exit_task_failed;
    }
    const TaskStatus task = gateway.tasks(id, {}).tasks.at(0);
    conclude(gateway, job, task.reason != Reason::exit);
    return exit_status_of(task);
}

}  // namespace htcgrid::cli
