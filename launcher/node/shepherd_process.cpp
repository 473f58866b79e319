#include "launcher/node/shepherd_process.hpp"

#include <sys/socket.h>

#include "launcher/shepherd/shepherd.hpp"
#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/switch_policy.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::node {
namespace {

/// Tries the switch of accounts first, because a shepherd that fails to start cannot say why.
void check_switch_to(const std::string& guest) {
    const CommandResult trial =
        run_command({.words = {"/bin/true"}, .user = guest, .timeout = std::chrono::seconds{10}});
    if (trial.status != 0 && !trial.has_timed_out)
        refuse("the launcher cannot switch to its owner: {}", trim(trial.err));
}

}  // namespace

ShepherdProcess ShepherdStarter::start(const std::string& guest) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        refuse("the launcher could not make a socket: {}", error_text());
    }
    Fd ours{ends[0]};
    const Fd theirs{ends[1]};
    ProcessSpec launch{.program = "/proc/self/exe",
                       .arguments = {std::string{shepherd_name}},
                       .environment = service_environment(),
                       .pass_fds = {theirs.get()}};
    if (const auto home = environment_variable("HTCGRID_HOME"); home && guest.empty())
        launch.environment.push_back("HTCGRID_HOME=" + *home);
    if (!guest.empty()) {
        if (!known_guests_.contains(guest)) check_switch_to(guest);
        known_guests_.insert(guest);
        launch.log = "/dev/null";  // A guest must not write to the launcher's log.
        launch.arguments = as_user(guest, launch.environment,
                                   {sibling_program("htcgrid-launcher"), launch.arguments.front()});
        launch.program = launch.arguments.front();
    }
    return {start_process(launch), net::local_channel(loop_, std::move(ours))};
}

}  // namespace htcgrid::node
