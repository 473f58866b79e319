#include "launcher/shepherd/helper_process.hpp"

#include <fcntl.h>

#include "launcher/shepherd/spawn.hpp"
#include "launcher/shepherd/watch.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::node {

bool HelperRunner::run(const TaskProcess& process, const fs::path& out, const fs::path& err) const {
    const Fd input = open_file("/dev/null", O_RDONLY);
    const Fd output = open_file(out, O_WRONLY | O_CREAT | O_TRUNC);
    const Fd errors = open_file(err, O_WRONLY | O_CREAT | O_TRUNC);
    const pid_t leader = spawn_task(process, {input.get(), output.get(), errors.get()}, {});
    // The launcher goes by the task's own limit, so its order to stop is checked against this one.
    const WatchRules rules{.kill_grace = std::chrono::milliseconds{node.rules().kill_grace_ms()},
                           .memory_limit = limits::node_memory,
                           .checks_memory = true,
                           .proxy_path = process.proxy_path};
    wire::Result result;
    watch_task(leader, rules, {}, launcher, child_signals, result);
    if (result.ending() != wire::EXITED && result.ending() != wire::SIGNALLED) throw Stopped{result.ending()};
    return result.ending() == wire::EXITED && result.exit_code() == 0;
}

}  // namespace htcgrid::node
