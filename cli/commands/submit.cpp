// The commands submit and run.
#include <cstdlib>
#include <thread>

#include <fmt/format.h>

#include "cli/commands/job_commands.hpp"
#include "cli/commands/submit_commands.hpp"
#include "cli/display/output_printer.hpp"
#include "cli/display/progress.hpp"
#include "cli/display/terminal.hpp"
#include "cli/display/wait_notice.hpp"
#include "cli/display/watch.hpp"
#include "cli/submission/batch_job_launchers.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/temporary_gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/work.hpp"

namespace htcgrid::cli {
namespace {

/// Prints one object, or {"jobs": [...]} for a multijob.
void print_json_of(const std::vector<std::string>& objects) {
    print_line(objects.size() == 1 ? objects.front()
                                   : fmt::format(R"({{"jobs":[{}]}})", fmt::join(objects, ",")));
}

/// Returns the commands of the job's first tasks as they would run, one on each line, and then how many
/// follow.
std::string first_commands(const JobDescription& job) {
    constexpr std::int64_t shown = 10;
    const SharedSpec shared = shared_spec_of(job);
    const OwnSpecs specs{job};
    std::string text;
    const auto add_line = [&](const TaskValues& task) {
        const Work work = work_of_task(shared, specs.of(task), task);
        std::string line = format_command(work);
        for (const auto& [sign, path] :
             {std::pair{"<", work.stdin_path}, {">", work.stdout_path}, {"2>", work.stderr_path}}) {
            if (!path.empty()) line += fmt::format(" {} {}", sign, shell_word(path));
        }
        text += printable(line) + '\n';
    };
    for_each_task(job, add_line, shown);
    const std::int64_t tasks = size_of(indices_of(job));
    return tasks > shown ? text + fmt::format("# and {} more, of {}\n", with_commas(tasks - shown),
                                              count_of(tasks, "task"))
                         : text;
}

int show_dry_run(const std::vector<Submission>& submissions, const SubmitOptions& options) {
    const JobDescription& first = submissions.front().job;
    // A program may read the JSON of an array or a list, but a person wants to see its commands.
    const bool is_list_on_terminal = has_many_tasks(first) && !options.file && ::isatty(STDOUT_FILENO) != 0;
    if ((!first.parameters.empty() || is_list_on_terminal) && !options.json) {
        print(first_commands(first));
        return exit_success;
    }
    std::vector<std::string> objects;
    objects.reserve(submissions.size());
    for (const Submission& submission : submissions) objects.push_back(api::to_json(submission.job));
    print_json_of(objects);
    if (has_many_tasks(first) && !options.file && !options.json)
        static_cast<void>(try_write(STDERR_FILENO, first_commands(first)));
    return exit_success;
}

/// If the gateway refuses one job, those before it are cancelled.
std::vector<api::Submitted> submit_all(api::Gateway& gateway, std::vector<Submission> jobs) {
    std::vector<api::Submitted> submitted;
    try {
        for (Submission& job : jobs) submitted.push_back(send_submission(gateway, std::move(job)));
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

/// Ctrl-C cancels the job, and the main thread then sees it end like any other. A second signal does not wait
/// for that. SIGTERM ends only this command, since it comes from the end of a batch job or a session, and not
/// from a user who has no more use for the work.
void handle_signals(const SignalWaiter& signals, const api::Destination& destination, JobId job) {
    std::thread{[signals, destination, job] {
        const auto next_signal = [&] {
            for (;;) {
                if (const auto signal = signals.wait(std::chrono::hours{1})) return *signal;
            }
        };
        if (next_signal() == SIGTERM) {
            note(accepts_temporary_gateway()
                     ? fmt::format("\nhtcgrid: terminated. Job {} is kept: see 'htcgrid why {}'", number(job),
                                   number(job))
                     : fmt::format("\nhtcgrid: terminated. Job {0} goes on: see 'htcgrid wait {0}' and "
                                   "'htcgrid cat {0}', "
                                   "or end it with 'htcgrid cancel {0}'",
                                   number(job)));
            std::_Exit(128 + SIGTERM);
        }
        note(fmt::format("\nhtcgrid: cancelling job {}", number(job)));
        const int status = run_program("htcgrid", [&] {
            api::Gateway{destination}.act({job}, "cancel");
            next_signal();
            return exit_task_failed;
        });
        std::_Exit(status);
    }}.detach();
}

struct PrintedJob {
    JobStatus status;
    bool is_output_whole = true;
};

PrintedJob print_until_it_ends(api::Gateway& gateway, JobId job, bool is_silent) {
    ProgressBar bar;
    OutputPrinter printer{gateway, {job}, {STDOUT_FILENO, STDERR_FILENO}, [&] { bar.hide(); }};
    // Live output goes only to a terminal: a task may run again, and a program that reads a pipe could not
    // tell the two attempts apart.
    const bool is_live = ::isatty(STDOUT_FILENO) == 1;
    WaitNotice wait_notice{bar.is_enabled()};
    const auto on_change = [&](std::span<const JobStatus> jobs) {
        const TaskCounts& counts = jobs.front().counts;
        if (!is_silent && counts.ended() > 0) printer.print_ended();
        if (!is_silent && is_live && counts.running > 0 && !printer.print_ended()) printer.print_running();
        if (jobs.front().started) wait_notice.dismiss();
        if (const auto why = wait_notice.take(gateway, job)) {
            bar.hide();
            note(*why);
        }
        const bool is_single_running_task = counts.total() == 1 && counts.running == 1;
        is_single_running_task || printer.is_mid_line() ? bar.hide() : bar.show(jobs);
        return true;
    };
    WatchOptions watch{.on_change = on_change, .redraw_interval = WaitNotice::interval, .are_new = true};
    if (bar.is_enabled()) watch.redraw_interval = ProgressBar::redraw_interval;
    JobStatus status = watch_jobs(gateway, {job}, watch).front();
    if (!is_silent) printer.print_all();
    return {std::move(status), printer.is_whole()};
}

int exit_status_of(const TaskStatus& task) {
    if (task.state == TaskState::done) return exit_success;
    if (task.state == TaskState::cancelled) return exit_task_failed;
    if (task.reason == Reason::could_not_start) return 127;
    if (task.signal) return 128 + *task.signal;
    return std::max(task.exit_code.value_or(0), int{exit_task_failed});
}

/// Fetches the ended job's files, and returns the exit status. A task's own failure comes before any other.
int finish_run(api::Gateway& gateway, const PrintedJob& printed) {
    const JobStatus& job = printed.status;
    int status = job.state == TaskState::done ? exit_success : exit_task_failed;
    bool needs_explanation = true;
    if (job.counts.total() == 1 && job.state != TaskState::done) {
        const TaskStatus task = gateway.tasks(job.id, {}).tasks.at(0);
        status = exit_status_of(task);
        needs_explanation = task.reason != Reason::exit;
    }
    int delivery = fetch_and_explain(gateway, job, needs_explanation) ? exit_success : exit_bad_input;
    if (!printed.is_output_whole) delivery = report_incomplete_output({job.id});
    return status == exit_success ? delivery : status;
}

}  // namespace

int submit(const SubmitOptions& options) {
    if (options.into) return submit_into(options);
    api::Gateway gateway = api::Gateway::from_environment();
    std::vector<Submission> submissions = prepare_submissions(options, gateway);
    if (submissions.front().is_dry_run) return show_dry_run(submissions, options);
    for (Submission& submission : submissions) complete_submission(gateway, submission, options);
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
    BatchJobLaunchers launchers{gateway, options.job.site, !options.dry_run};
    std::vector<Submission> submissions = prepare_submissions(options, gateway);
    if (submissions.front().is_dry_run) return show_dry_run(submissions, options);
    if (submissions.size() > 1)
        refuse("a multiJob is several jobs", Remedy{"use 'htcgrid submit', and then 'htcgrid wait'"});
    launchers.take_job(submissions.front().job, submissions.front().runs_here);
    return run_submission(gateway, std::move(submissions.front()), options,
                          [&](JobId job) { launchers.follow(job); });
}

int run_submission(api::Gateway& gateway, Submission submission, const SubmitOptions& options,
                   const std::function<void(JobId)>& on_submitted) {
    complete_submission(gateway, submission, options);
    const SignalWaiter signals{SIGINT, SIGTERM, SIGPIPE};
    const JobId id = send_submission(gateway, std::move(submission)).id;
    if (on_submitted) on_submitted(id);
    handle_signals(signals, gateway.transport().destination(), id);

    PrintedJob job;
    try {
        job = print_until_it_ends(gateway, id, options.json);
    } catch (const Error& error) {
        // With nobody left to read, as after `| head`, the rest would run for nothing.
        if (SignalWaiter{SIGPIPE}.wait({})) {
            gateway.wait({.jobs = {id}, .timeout = wait_for_termination});
            gateway.act({id}, "cancel");
            return exit_task_failed;
        }
        throw with_remedy(
            error, Remedy{"job {0} is kept: see 'htcgrid wait {0}' and 'htcgrid cat {0}'", number(id)});
    }
    if (options.json) print_json_with_tasks(gateway, job.status, std::nullopt);
    return finish_run(gateway, job);
}

}  // namespace htcgrid::cli
