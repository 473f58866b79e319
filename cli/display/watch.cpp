#include "cli/display/watch.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "workflow/farm/gaps.hpp"

namespace htcgrid::cli {

using namespace std::chrono_literals;

std::vector<JobStatus> watch_jobs(api::Gateway& gateway, const std::vector<JobId>& jobs,
                                  const WatchOptions& options) {
    const auto deadline = options.deadline.value_or(Clock::time_point::max());
    constexpr Duration poll_interval = 100ms;
    api::WaitRequest request{.jobs = jobs, .until = options.until, .timeout = 1h};
    if (options.on_change) request.timeout = options.are_new ? poll_interval : Duration{};
    for (;;) {
        const Duration left = std::max(std::chrono::floor<Duration>(deadline - Clock::now()), Duration{});
        request.timeout = std::min(request.timeout, left);
        std::vector<JobStatus> seen = gateway.wait(request);
        if (is_wait_over(options.until, seen) || left == Duration{}) return seen;
        if (!options.on_change) continue;
        if (!options.on_change(seen)) return seen;
        const std::int64_t version = api::version_of(seen);
        // A busy job is polled, and its end is seen at once. An idle job is awaited until it changes.
        const bool is_busy = std::exchange(request.version, version) != version;
        request.until = is_busy ? options.until : api::Until::change;
        request.timeout = is_busy ? poll_interval : options.redraw_interval;
    }
}

void deliver_to_farm(api::Gateway& gateway, const JobStatus& job) {
    const auto on_stderr = [](std::string_view bytes) { static_cast<void>(try_write(STDERR_FILENO, bytes)); };
    if (const std::string said = workflow::deliver_retried_shards(gateway, job, on_stderr); !said.empty())
        note(said);
}

bool fetch_and_explain(api::Gateway& gateway, const JobStatus& job, bool explain_failure) {
    bool has_all_files = true;
    const bool ran_in_copy = job.workflow && !gateway.transport().is_local();
    try {
        const std::int64_t fetched =
            job.has_output_files == false ? 0 : api::fetch_files(gateway, {job.id}, {.undelivered = true});
        if (ran_in_copy && fetched > 0)
            note(fmt::format("htcgrid: {} of job {} came back, into {}", count_of(fetched, "file"),
                             number(job.id), quote(fs::current_path().native())));
        deliver_to_farm(gateway, job);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable || error.kind() == ErrorKind::internal) throw;
        note(std::string{"htcgrid: "} + error.what());
        has_all_files = false;
    }
    if (job.state != TaskState::done && explain_failure) note(gateway.why({job.id}));
    if (job.state == TaskState::failed && explain_failure && ran_in_copy)
        note(fmt::format(
            "A retry uses the gateway's copy of the files. After an edit here, run 'htcgrid dag' again "
            "with --resume {}.",
            number(job.id)));
    return has_all_files;
}

}  // namespace htcgrid::cli
