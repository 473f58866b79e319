#include "server/personal/users_batch_job.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::server {
namespace {

CommandResult run_for_batch_job(const std::string& script, const BatchJobId& job) {
    Command command{.words = {"sh", "-c", script, "sh", job.number, job.cluster},
                    .environment = own_environment(),
                    .timeout = std::chrono::seconds{30}};
    command.environment.push_back(fmt::format("{}=1", site_commands_variable));
    return run_command(command);
}

}  // namespace

const controller::Driver& driver_of(const BatchJobId& job) {
    return controller::driver_for(parse_scheduler(job.scheduler));
}

bool has_batch_job_ended(const BatchJobId& job) {
    return find_name<Scheduler>(job.scheduler) &&
           run_for_batch_job(driver_of(job).has_ended, job).status == 0;
}

std::optional<Timestamp> end_of_own_batch_job(const BatchJobId& job) {
    const CommandResult result =
        run_for_batch_job(fmt::format("ends=\n{}\necho \"$ends\"", driver_of(job).timing), job);
    const auto seconds = to_integer<std::uint32_t>(split(trim(result.out), '\n').back());
    return seconds ? std::optional{Timestamp{std::chrono::seconds{*seconds}}} : std::nullopt;
}

}  // namespace htcgrid::server
