#include "cli/submission/batch_job_launchers.hpp"

#include <algorithm>
#include <cstdlib>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/signals.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/temporary_gateway.hpp"
#include "libhtcgrid/model/explain.hpp"

namespace htcgrid::cli {
namespace {

using namespace std::chrono_literals;

/// Only a site can give a task several nodes, a catalogue's program, a QOS and the like.
bool needs_a_site(const JobDescription& job) {
    const auto task_needs_one = [](const TaskSpec& task) {
        return task.site || task.own_allocation == true || task.resources.nodes > 1 ||
               !(task.qos + task.constraint + task.reservation).empty();
    };
    return !job.site.empty() || job.own_allocation || job.resources.nodes > 1 || job.from_catalogue ||
           !job.architecture.empty() || !(job.qos + job.constraint + job.reservation).empty() ||
           std::ranges::any_of(job.tasks, task_needs_one);
}

}  // namespace

BatchJobLaunchers::BatchJobLaunchers(api::Gateway& gateway, const std::string& site, bool waits)
    : gateway_{gateway} {
    if (waits && site.empty() && gateway.transport().home() != nullptr) batch_job_ = enclosing_batch_job();
    if (batch_job_) accept_temporary_gateway(true);
}

BatchJobLaunchers::~BatchJobLaunchers() {
    watcher_ = {};
    leave();
}

bool BatchJobLaunchers::suits(const JobDescription& job, bool sees_our_files) {
    if (!batch_job_ || !sees_our_files || needs_a_site(job)) return false;
    const Home& home = *gateway_.transport().home();
    const bool has_own_gateway = home.is_up() && !other_host(home) && !has_temporary_gateway(home);
    // A user who has started a gateway and launchers here has already divided the nodes.
    if (batch_job_->nodes > 1)
        return !has_own_gateway ||
               std::ranges::count(gateway_.partitions(0), manual_site, &PartitionInfo::site) == 0;
    // A small batch job may only be there to hand work to the sites, and to wait for it.
    const auto is_for_any_job = [](const SiteInfo& site) { return site.definition && !site.is_remote(); };
    return !has_own_gateway && std::ranges::none_of(gateway_.sites(), is_for_any_job);
}

void BatchJobLaunchers::take_job(JobDescription& job, bool sees_our_files) {
    if (batch_job_ && job.key.empty()) {
        job.key = random_token();
        how_to_go_on_ += " with --key " + job.key;
    }
    take_work(job, sees_our_files, job.key);
}

void BatchJobLaunchers::take_work(JobDescription& job, bool sees_our_files, const std::string& identity) {
    if (!suits(job, sees_our_files)) return accept_temporary_gateway(false);
    job.site = command_site(identity);
    join(job.site);
    const SignalsBlocked blocked;
    watcher_ = std::jthread{[this](const std::stop_token& stop) { watch(stop); }};
}

void BatchJobLaunchers::join(const std::string& site) {
    const Home& home = *gateway_.transport().home();
    home.create();
    const AllocationDirectory& directory = directory_.emplace(home, batch_job_.value_or(EnclosingBatchJob{}));
    {
        const RoleLock lock = directory.lock();
        directory.commands().add(::getpid(), site);
        supervisor_ = try_read_file(directory.supervisor()).value_or("");
        if (!find_live_process(supervisor_)) {
            for (const fs::path& stale : {directory.ready(), directory.outcome(), directory.log()})
                remove_tree(stale);
            const fs::path program = sibling_program("htcgridd");
            supervisor_ = process_identity(start_process({.program = program,
                                                          .arguments = {program, "allocation"},
                                                          .environment = own_environment(),
                                                          .log = directory.log(),
                                                          .is_attached = true,
                                                          .has_own_group = true}));
            replace_file(directory.supervisor(), supervisor_);
        }
    }
    std::string ready;
    const auto is_served = [&] {
        ready = try_read_file(directory.ready()).value_or("");
        return ready.find(fmt::format("\n{}\n", site)) != std::string::npos;
    };
    while (!poll_until(is_served, 100ms)) {
        if (const auto cause = outcome()) fail(ErrorKind::unavailable, "{}. Nothing was submitted", *cause);
    }
    note(fmt::format("htcgrid: {}", split(ready, '\n').front()));
}

std::optional<std::string> BatchJobLaunchers::outcome() const {
    if (!directory_) return std::nullopt;
    if (auto cause = try_read_file(directory_->outcome())) return cause;
    if (find_live_process(supervisor_)) return std::nullopt;
    return "the launchers' supervisor has died: " + summarize_output(last_lines(directory_->log(), 3));
}

void BatchJobLaunchers::watch(const std::stop_token& stop) {
    std::optional<std::string> cause;
    while (!cause) {
        if (poll_until([&] { return stop.stop_requested(); }, 250ms)) return;
        cause = outcome();
    }
    // The last results may have come just in time.
    if (poll_until([&] { return stop.stop_requested(); }, 1s)) return;
    std::optional<JobStatus> job;
    if (job_ != 0)
        static_cast<void>(error_from(
            [&] { job = api::Gateway{gateway_.transport().destination()}.status(JobId{job_.load()}); }));
    if (job && has_ended(job->state)) return;
    note(fmt::format("\nhtcgrid: {}. {}To continue, run {} in another batch job.", *cause,
                     job ? fmt::format("Job {} has {}. ", number(job->id), format_counts(job->counts)) : "",
                     how_to_go_on_));
    leave();
    release_temporary_gateways();
    std::_Exit(exit_no_gateway);
}

void BatchJobLaunchers::leave() noexcept {
    if (!directory_) return;
    try {
        const ProcessList commands = directory_->commands();
        commands.remove(::getpid());
        if (const auto supervisor = find_live_process(supervisor_)) ::kill(*supervisor, SIGURG);
        poll_until([&] { return !find_live_process(supervisor_) || !commands.is_empty(); }, 3min);
    } catch (const std::exception&) {
        return;  // The supervisor soon notices by itself that we are gone.
    }
}

}  // namespace htcgrid::cli
