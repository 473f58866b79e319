// The modes for a job that has been submitted. They poll, which works from behind a firewall, where a
// notification could not come.
#include <fcntl.h>

#include <algorithm>
#include <list>
#include <set>

#include "cli/display/output_printer.hpp"
#include "cli/display/terminal.hpp"
#include "cli/submission/job_file.hpp"
#include "cli/ws/options.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::cli {
namespace {

using namespace std::chrono_literals;

ws::Endpoint saved_job(const WsOptions& options) {
    if (options.endpoint_file.empty())
        refuse("name the job with -j FILE, where FILE is the file that -o wrote at its submission");
    return ws::read_endpoint(read_job_text(options.endpoint_file), printable(options.endpoint_file));
}

ws::Client client_for(const ws::Endpoint& job) {
    return ws::Client{api::Remote::from_environment(job.base_url)};
}

std::string state_line(const std::string& state, bool is_holding) {
    return fmt::format("Current job state: {}{}", state, is_holding ? "-Hold" : "");
}

void destroy(const WsOptions& options, ws::Client& client, const ws::Endpoint& job) {
    const auto delegated = client.find_in_description(job, delegation_extension);
    client.destroy(job);
    print_progress(options, "Destroying job...Done.");
    if (!delegated) return;
    try {
        client.destroy({job.base_url, ws::Service::delegation, *delegated});
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found) throw;  // It may have expired.
    }
    print_progress(options, "Cleaning up any delegated credentials...Done.");
}

/// Captured output comes through the JSON API, on the same port.
class OutputStreamer {
public:
    OutputStreamer(const WsOptions& options, const ws::Endpoint& job)
        : gateway_{api::Remote::from_environment(job.base_url)},
          out_{open(options.stdout_file, STDOUT_FILENO)},
          err_{open(options.stderr_file, STDERR_FILENO)} {}

    void print(const ws::JobProperties& report) {
        if (printers_.empty()) {
            for (const JobId job : report.jobs)
                printers_.emplace_back(gateway_, Target{job}, OutputPrinter::Routing{out_.get(), err_.get()});
        }
        const bool is_held_after_running =
            report.is_holding && (report.state == "StageOut" || report.state == "CleanUp");
        for (OutputPrinter& printer : printers_) {
            if (report.is_final() || is_held_after_running) {
                printer.print_all();
            } else if (!printer.print_ended()) {
                return printer.print_running();
            }
        }
    }

    [[nodiscard]] bool is_whole() const { return std::ranges::all_of(printers_, &OutputPrinter::is_whole); }
    [[nodiscard]] bool is_mixed() const { return std::ranges::any_of(printers_, &OutputPrinter::is_mixed); }

private:
    static Fd open(const std::string& file, int otherwise) {
        return file.empty() ? Fd{::dup(otherwise)} : open_file(file, O_WRONLY | O_CREAT | O_APPEND, 0666);
    }

    api::Gateway gateway_;
    Fd out_;
    Fd err_;
    std::list<OutputPrinter> printers_;
};

/// Prints each state once, and in order, however many passed between two polls.
class StatePrinter {
public:
    explicit StatePrinter(const WsOptions& options) : options_{options} {}

    /// Returns whether it has printed a new state.
    bool print_new_states(const ws::JobProperties& report) {
        const std::size_t before = printed_.size();
        for (const std::string& state : report.passed) print_once(state_line(state, false));
        if (!report.is_final()) print_once(state_line(report.state, report.is_holding));
        return printed_.size() > before;
    }

private:
    void print_once(const std::string& line) {
        if (printed_.insert(line).second) print_progress(options_, line);
    }

    const WsOptions& options_;
    std::set<std::string> printed_;
};

std::string how_to_reattach(const ws::Endpoint& job) {
    return "the job goes on. To come back with -monitor -j FILE, save this:\n" + ws::to_xml(job);
}

int follow_to_the_end(const WsOptions& options, const ws::Endpoint& job, const SignalWaiter& signals) {
    ws::Client client = client_for(job);
    std::optional<OutputStreamer> streams;
    if (options.streams) streams.emplace(options, job);
    StatePrinter state_printer{options};
    ws::JobProperties report;
    std::optional<int> signal;
    for (auto pause = 5ms; !signal; signal = signals.wait(pause)) {
        report = client.report(job);
        pause = state_printer.print_new_states(report) ? 5ms : std::min(pause * 3 / 2, 1000ms);
        try {
            if (streams) streams->print(report);
        } catch (const Error&) {
            // With nobody left to read, as after `| head`, the rest would run for nothing.
            if (!SignalWaiter{SIGPIPE}.wait({})) throw;
            signal = signals.wait(wait_for_termination).value_or(SIGPIPE);
        }
        if (report.is_final() || signal) break;
    }
    if (signal == SIGTERM) {
        note("htcgrid-ws: terminated. " + how_to_reattach(job));
        return 128 + SIGTERM;
    }
    if (report.is_final()) print_progress(options, state_line(report.state, false));
    if (!options.keeps_job) destroy(options, client, job);
    if (report.fault) note("htcgrid-ws: Job failed: " + *report.fault);
    const int status = report.state == "Done" ? report.exit_code.value_or(0) : exit_task_failed;
    if (!streams || (streams->is_whole() && !streams->is_mixed())) return status;
    note(streams->is_whole() ? "htcgrid-ws: the job's output mixes two attempts"
                             : "htcgrid-ws: the job's output is incomplete");
    return status == exit_success ? exit_bad_input : status;
}

}  // namespace

void print_progress(const WsOptions& options, std::string_view line) {
    if (!options.is_quiet) note(line);
}

int follow(const WsOptions& options, const ws::Endpoint& job, const SignalWaiter& signals) {
    try {
        return follow_to_the_end(options, job, signals);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::not_found)
            throw with_remedy(error, Remedy{"{}", how_to_reattach(job)});
        note("htcgrid-ws: Job failed: it has been destroyed, or its termination time has passed");
        return exit_task_failed;
    }
}

int ws_monitor(const WsOptions& options) {
    return follow(options, saved_job(options), SignalWaiter{SIGINT, SIGTERM, SIGPIPE});
}

int ws_status(const WsOptions& options) {
    const ws::Endpoint job = saved_job(options);
    const ws::JobProperties report = client_for(job).report(job);
    print_line(state_line(report.state, report.is_holding));
    if (report.state == "Done")
        print_progress(options, fmt::format("Exit code: {}", report.exit_code.value_or(0)));
    if (report.fault) note("htcgrid-ws: Job failed: " + *report.fault);
    return exit_success;
}

int ws_release(const WsOptions& options) {
    const ws::Endpoint job = saved_job(options);
    client_for(job).release(job);
    print_progress(options, "Releasing job...Done.");
    return exit_success;
}

int ws_kill(const WsOptions& options) {
    const ws::Endpoint job = saved_job(options);
    ws::Client client = client_for(job);
    destroy(options, client, job);
    return exit_success;
}

}  // namespace htcgrid::cli
