#include <algorithm>

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/dashboard.hpp"
#include "cli/screen.hpp"
#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/system/program.hpp"

namespace htcgrid::cli {
namespace {

/// For a pipe or a file.
constexpr Canvas sheet{.rows = 100, .columns = 160};

/// The unfinished ones, and then the newest of the others.
std::vector<JobStatus> jobs_to_show(api::Gateway& gateway, int most) {
    std::vector<JobStatus> jobs = gateway.list(std::nullopt, most, true);
    if (std::ssize(jobs) == most) return jobs;
    for (JobStatus& job : gateway.list(std::nullopt, most, false)) {
        if (std::ssize(jobs) < most && std::ranges::count(jobs, job.id, &JobStatus::id) == 0)
            jobs.push_back(std::move(job));
    }
    return jobs;
}

void look(api::Gateway& gateway, Dashboard& dashboard, const Canvas& canvas) {
    std::vector<JobStatus> jobs = jobs_to_show(gateway, std::min(canvas.rows, 1000));
    dashboard.add_look(gateway.info(), std::move(jobs));
}

void keep_showing(api::Gateway& gateway, Dashboard& dashboard, Duration interval) {
    Screen screen;
    for (auto next_look = Clock::now() + interval;;) {
        Screen::show(dashboard.draw(Screen::canvas()));
        const Screen::Event event = screen.wait(next_look);
        if (event == Screen::Event::quit) return;
        if (event == Screen::Event::redraw) continue;
        // No key is read meanwhile.
        gateway.transport().set_deadline(Clock::now() + std::chrono::seconds{3});
        try {
            look(gateway, dashboard, Screen::canvas());
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::unavailable) throw;
            dashboard.set_trouble(error.what());
        }
        next_look = Clock::now() + interval;
    }
}

}  // namespace

int top(const Options& options) {
    api::Gateway gateway = api::Gateway::from_environment();
    if (options.json) {
        const api::JobList list{jobs_to_show(gateway, sheet.rows)};
        print_line(
            fmt::format(R"({{"info":{},{})", api::to_json(gateway.info()), api::to_json(list).substr(1)));
        return exit_success;
    }
    Dashboard dashboard;
    if (Screen::is_available()) {
        look(gateway, dashboard, Screen::canvas());
        keep_showing(gateway, dashboard, options.every.value_or(std::chrono::seconds{2}));
    } else {
        look(gateway, dashboard, sheet);
        for (const std::string& line : dashboard.draw(sheet)) print_line(line);
    }
    return exit_success;
}

}  // namespace htcgrid::cli
