#include "cli/gateway/htcgridd.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/program.hpp"

namespace htcgrid::cli {

int call_htcgridd(const Home& home, std::vector<std::string> arguments) {
    const fs::path program = sibling_program("htcgridd");
    arguments.insert(arguments.begin(), program);
    std::vector<std::string> environment = service_environment();
    environment.push_back("HTCGRID_HOME=" + home.root().native());
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // An inherited SIG_IGN would make waitpid fail.
    return wait_for_exit(start_process(
        {.program = program, .arguments = std::move(arguments), .environment = std::move(environment)}));
}

void ensure_up(const Home& home) {
    if (home.is_up()) return;
    const int status = call_htcgridd(home, {"up"});
    if (status != exit_success) {
        fail(status == exit_bad_input ? ErrorKind::invalid : ErrorKind::unavailable, "nothing was submitted");
    }
}

}  // namespace htcgrid::cli
