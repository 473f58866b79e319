#include "server/personal/batch_job_watch.hpp"

#include <algorithm>
#include <csignal>

#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/program.hpp"
#include "server/personal/users_batch_job.hpp"

namespace htcgrid::server {

void start_watching_batch_job(const Home& home) {
    const auto job = enclosing_batch_job();
    // A shell may still have the variables of a batch job that is over, and its gateway is then no part of
    // it.
    if (!job || !job->is_on_its_node || has_batch_job_ended(job->id)) return;
    const fs::path program = sibling_program("htcgridd");
    // Unlike the services, it keeps all of our variables, since the scheduler's commands need them.
    std::vector<std::string> environment = own_environment();
    environment.insert(environment.begin(), "HTCGRID_HOME=" + home.root().native());
    start_process({.program = program,
                   .arguments = {program, "watch-batch-job"},
                   .environment = std::move(environment),
                   .log = home.logs() / "stderr.log"});
}

void watch_batch_job(const Home& home) {
    using namespace std::chrono_literals;
    const auto job = enclosing_batch_job();
    const auto supervisor = RoleLock::holder(home.supervisor_lock());
    if (!job || !supervisor || supervisor->pid <= 0) return;
    const std::string identity = process_identity(supervisor->pid);
    const auto has_gateway_gone = [&] { return !find_live_process(identity); };
    // A short batch job is noticed soon, and a long one costs its scheduler a question a minute.
    for (Duration pause = 2s; !has_batch_job_ended(job->id); pause = std::min<Duration>(2 * pause, 1min)) {
        if (poll_until(has_gateway_gone, pause)) return;
    }
    if (!has_gateway_gone()) ::kill(supervisor->pid, SIGTERM);
}

}  // namespace htcgrid::server
