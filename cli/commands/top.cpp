#include <algorithm>

#include <fmt/core.h>

#include "cli/commands/job_commands.hpp"
#include "cli/display/dashboard.hpp"
#include "cli/display/screen.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::cli {
namespace {

/// The size of the dashboard when it is written to a pipe or a file.
constexpr Canvas file_canvas{.rows = 100, .columns = 160};

/// Returns the unfinished jobs, and then the newest of the others.
std::vector<JobStatus> jobs_to_show(api::Gateway& gateway, int most) {
    std::vector<JobStatus> jobs = gateway.list(std::nullopt, most, true);
    if (std::ssize(jobs) == most) return jobs;
    for (JobStatus& job : gateway.list(std::nullopt, most, false)) {
        if (std::ssize(jobs) < most && std::ranges::count(jobs, job.id, &JobStatus::id) == 0)
            jobs.push_back(std::move(job));
    }
    return jobs;
}

void refresh(api::Gateway& gateway, Dashboard& dashboard, const Canvas& canvas) {
    std::vector<JobStatus> jobs = jobs_to_show(gateway, std::min(canvas.rows, 1000));
    dashboard.add_snapshot(gateway.info(), std::move(jobs));
}

void show_until_quit(api::Gateway& gateway, Dashboard& dashboard, Duration interval) {
    Screen screen;
    for (auto next_refresh = Clock::now() + interval;;) {
        Screen::show(dashboard.draw(Screen::canvas()));
        const Screen::Event event = screen.wait(next_refresh);
        if (event == Screen::Event::quit) return;
        if (event == Screen::Event::redraw) continue;
        // The deadline is short, because no key is read during the request.
        gateway.transport().set_deadline(Clock::now() + std::chrono::seconds{3});
        try {
            refresh(gateway, dashboard, Screen::canvas());
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::unavailable) throw;
            dashboard.set_error(error.what());
        }
        next_refresh = Clock::now() + interval;
    }
}

}  // namespace

int top(const TopCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    if (command.json) {
        print_line(
            api::to_json(api::OverviewWithJobs{gateway.info(), jobs_to_show(gateway, file_canvas.rows)}));
        return exit_success;
    }
    Dashboard dashboard;
    if (Screen::is_available()) {
        refresh(gateway, dashboard, Screen::canvas());
        show_until_quit(gateway, dashboard, command.interval);
    } else {
        refresh(gateway, dashboard, file_canvas);
        for (const std::string& line : dashboard.draw(file_canvas)) print_line(line);
    }
    return exit_success;
}

}  // namespace htcgrid::cli
