// The commands wait, cat and fetch.
#include <algorithm>
#include <utility>

#include "cli/commands/job_commands.hpp"
#include "cli/display/followed_files.hpp"
#include "cli/display/output_printer.hpp"
#include "cli/display/progress.hpp"
#include "cli/display/terminal.hpp"
#include "cli/display/watch.hpp"
#include "cli/gateway/targets.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/long_output.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

/// With --until running, a job that has ended without running counts too, since it never will run.
bool meets_condition(const JobStatus& job, const WaitCommand& command) {
    return has_ended(job.state) || (command.until_running && job.started);
}

bool are_enough_satisfied(std::span<const JobStatus> jobs, const WaitCommand& command) {
    const auto satisfied =
        std::ranges::count_if(jobs, [&](const JobStatus& job) { return meets_condition(job, command); });
    return satisfied >= (command.any ? 1 : std::ssize(jobs));
}

std::vector<JobStatus> wait_with_progress(api::Gateway& gateway, const WaitCommand& command) {
    WatchOptions watch{.until = command.any ? api::Until::any : api::Until::all};
    if (command.timeout) {
        watch.deadline = Clock::now() + *command.timeout;
        // A gateway that is restarting must not keep us much past the deadline either.
        gateway.transport().set_deadline(*watch.deadline + std::chrono::seconds{2});
    }
    std::vector<JobId> ids;
    for (const std::string& text : command.targets) {
        for (const Selection& selection : resolve_selections(gateway, text)) {
            if (selection.tasks) refuse("wait takes whole jobs", Remedy{"write {}", number(selection.job)});
            ids.push_back(selection.job);
        }
    }
    ProgressBar bar;
    if (bar.is_enabled()) watch.redraw_interval = ProgressBar::redraw_interval;
    if (bar.is_enabled() || command.until_running) {
        watch.on_change = [&](std::span<const JobStatus> jobs) {
            bar.show(jobs);
            return !are_enough_satisfied(jobs, command);
        };
    }
    std::vector<JobStatus> jobs = watch_jobs(gateway, ids, watch);
    gateway.transport().set_deadline(std::nullopt);
    return jobs;
}

/// Returns false if some of the output is missing.
bool print_output_json(api::Gateway& gateway, const Selection& target) {
    bool is_whole = true;
    const char* separator = "";
    print(R"({"tasks":[)");
    for (std::optional<TaskIndex> next = target.indices().first; next;) {
        OutputPage page =
            gateway.output(target.job, {*next, target.indices().last, true}, api::LongStreams::none);
        for (TaskOutput& stored : page.tasks) {
            TaskOutput task = std::move(stored);  // Only one task's long output is in memory at a time.
            for (const std::string& loss : api::append_overflows(gateway, target.job, task)) {
                note("htcgrid: " + loss);
                is_whole = false;
            }
            print(std::exchange(separator, ",") + api::to_json(task));
        }
        next = page.next;
    }
    print_line("]}");
    return is_whole;
}

int print_output(api::Gateway& gateway, const Selection& selection, const CatCommand& command) {
    const Target target = selection.target();
    const TaskState state = target.index ? task_status(gateway, target.job, *target.index).state
                                         : gateway.status(target.job).state;
    if (command.json)
        return print_output_json(gateway, selection) ? exit_success : report_incomplete_output(target);
    const Stream stream = command.shows_stderr ? Stream::err : Stream::out;
    if (const FollowedFile file = stream_file_of(gateway, target, stream); !file.path.empty()) {
        if (command.follows && file.can_follow) return follow_files(gateway, selection, stream);
        note(fmt::format("htcgrid: the {} of {} goes to {}", name_of(stream), describe_selection(selection),
                         quote(file.path)));
    }
    OutputPrinter::Routing routing;
    (command.shows_stderr ? routing.err : routing.out) = STDOUT_FILENO;
    OutputPrinter printer{gateway, target, routing};
    printer.restrict_to(selection.indices());
    if (command.follows) {
        watch_jobs(gateway, {target.job}, {.on_change = [&](std::span<const JobStatus>) {
                       if (printer.print_ended()) return false;
                       printer.print_running();
                       return true;
                   }});
    }
    printer.print_all();
    if (!command.follows && selection.is_single() && !has_ended(state)) {
        note(fmt::format("htcgrid: {} is still {}; --follow waits for the rest", describe(target),
                         name_of(state)));
    }
    if (!printer.is_whole()) return report_incomplete_output(target);
    if (!printer.is_mixed()) return exit_success;
    note("htcgrid: this output mixes two attempts; without --follow, cat prints only the last attempt");
    return exit_bad_input;
}

}  // namespace

int wait(const WaitCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    const std::vector<JobStatus> jobs = wait_with_progress(gateway, command);
    if (command.json) print_line(api::to_json(api::JobList{jobs}));
    int status = exit_success;
    for (const JobStatus& job : jobs) {
        if (!meets_condition(job, command)) continue;
        // With --until running, a job that has started is a success, however it has ended since.
        const bool has_started = command.until_running && job.started;
        if (!has_started && !fetch_and_explain(gateway, job, true)) status = exit_bad_input;
        if (command.any && !command.json) print_line(std::to_string(number(job.id)));
        if (!has_started && job.state != TaskState::done) status = std::max<int>(status, exit_task_failed);
    }
    if (are_enough_satisfied(jobs, command)) return status;
    fail(ErrorKind::unavailable, "timed out after {}, with {}",
         format_duration(command.timeout.value_or(Duration{})), format_counts(sum_counts(jobs)));
}

int print_id_and_wait(api::Gateway& gateway, const api::Submitted& submitted, bool waits, bool json) {
    const std::string id = std::to_string(number(submitted.id));
    if (!json) print_line(id);
    if (!waits && json) print_line(api::to_json(submitted));
    if (!waits) return exit_success;
    const int outcome = wait({.targets = {id}});
    if (json) print_json_with_tasks(gateway, gateway.status(submitted.id), std::nullopt);
    return outcome;
}

int cat(const CatCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    int status = exit_success;
    for (const Selection& selection : resolve_selections(gateway, command.target))
        status = std::max(status, print_output(gateway, selection, command));
    return status;
}

int fetch(const FetchCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    const std::vector<Target> targets = resolve_targets(gateway, command.target);
    std::int64_t count = 0;
    for (const Target& target : targets) {
        count += api::fetch_files(gateway, target, {.directory = command.directory});
        deliver_to_farm(gateway, gateway.status(target.job));
    }
    if (command.json) {
        print_line(api::to_json(api::NamedCounts{{"files", count}}));
    } else {
        note(fmt::format("Fetched {} of {}.", count_of(count, "output file"),
                         targets.size() == 1 ? describe(targets.front()) : printable(command.target)));
    }
    return exit_success;
}

}  // namespace htcgrid::cli
