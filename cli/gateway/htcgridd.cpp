#include "cli/gateway/htcgridd.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/client/own_task.hpp"
#include "libhtcgrid/client/temporary_gateway.hpp"

namespace htcgrid::cli {

int call_htcgridd(const Home& home, std::vector<std::string> arguments) {
    const fs::path program = sibling_program("htcgridd");
    arguments.insert(arguments.begin(), program);
    // It passes few of these on to the services, but needs them to ask a scheduler or systemd.
    std::vector<std::string> environment = own_environment();
    environment.insert(environment.begin(), "HTCGRID_HOME=" + home.root().native());
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // An inherited SIG_IGN would make waitpid fail.
    return wait_for_exit(start_process(
        {.program = program, .arguments = std::move(arguments), .environment = std::move(environment)}));
}

void ensure_up(const Home& home) {
    // The first request starts a temporary gateway. A task's jobs are served by whichever gateway has the
    // task.
    if (accepts_temporary_gateway() || (own_task() && is_gateway_short_lived(home))) return;
    // Work that is submitted now must not be left with a gateway that is about to vanish, or has.
    const bool may_vanish = has_temporary_gateway(home) || (other_host(home) && is_gateway_short_lived(home));
    if (home.is_up() && !may_vanish) return;
    const int status = call_htcgridd(home, {"up"});
    if (status != exit_success) {
        fail(status == exit_bad_input ? ErrorKind::invalid : ErrorKind::unavailable, "nothing was submitted");
    }
}

}  // namespace htcgrid::cli
