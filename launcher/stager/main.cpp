// htcgrid-stage: the program of a job's stage tasks. It runs as the job's owner, like any task.
#include <csignal>
#include <thread>

#include "launcher/stager/transfer.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/helper.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid::stager {
namespace {

using namespace std::chrono_literals;

/// Runs the transfer with retries. If it fails, prints the cause on standard error.
bool succeeds(const Transfer& transfer, int attempts) {
    for (int attempt = 1;; ++attempt) {
        try {
            transfer.to.empty() ? remove(transfer.from) : copy(transfer);
            return true;
        } catch (const std::exception& error) {
            if (attempt >= attempts) {
                write_all(
                    STDERR_FILENO,
                    fmt::format("{}: {}: {}\n", stage_program, describe_failure(transfer), error.what()),
                    "standard error");
                return false;
            }
        }
        std::this_thread::sleep_for(std::min(attempt * attempt * 1s, 60s));
    }
}

int run(const StageArguments& orders) {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    int status = exit_success;
    // One result that cannot be delivered is no reason to withhold the others.
    for (const Transfer& transfer : orders.transfers) {
        if (!succeeds(transfer, orders.attempts)) status = exit_task_failed;
    }
    return status;
}

}  // namespace
}  // namespace htcgrid::stager

int main(int argc, char** argv) {
    using namespace htcgrid;
    return run_helper(stage_program, "Copies a job's files to and from the node that runs the job.",
                      {argv + 1, argv + argc},
                      [](const auto& words) { return stager::run(parse_stage_arguments(words)); });
}
