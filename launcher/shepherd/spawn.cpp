#include "launcher/shepherd/spawn.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::node {
namespace {

struct Birth {
    const char* program;
    char* const* argv;
    char* const* envp;
    std::array<int, 3> streams;
    rlim_t cpu_seconds;
    int error = 0;
};

// This shares our memory until the exec, as in posix_spawn. That cannot set a parent-death signal,
// and spends a hundred system calls on signal handlers that a shepherd does not have.
int become_task(void* argument) {
    Birth& birth = *static_cast<Birth*>(argument);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::setpgid(0, 0);
    // SIGXCPU, and SIGKILL for a process that goes on.
    const rlimit cpu{birth.cpu_seconds, birth.cpu_seconds + 5};
    if (birth.cpu_seconds > 0) ::setrlimit(RLIMIT_CPU, &cpu);
    int next = 0;
    for (const int stream : birth.streams) ::dup2(stream, next++);
    const sigset_t none{};
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    ::execve(birth.program, birth.argv, birth.envp);
    birth.error = errno;
    return 127;
}

}  // namespace

pid_t spawn_task(const TaskPlan& plan, const std::array<int, 3>& streams) {
    const std::string& name = plan.arguments.at(0);
    const auto program = find_program(name, plan.search_path);
    if (!program) refuse("there is no program {} on the PATH; give its full path", quote(name));
    const std::vector<char*> argv = c_strings(plan.arguments);
    const std::vector<char*> envp = c_strings(plan.environment);
    Birth birth{program->c_str(), argv.data(), envp.data(), streams,
                static_cast<rlim_t>(std::chrono::ceil<std::chrono::seconds>(plan.cpu_limit).count())};
    alignas(16) static std::array<char, 64 * kibibyte> stack;
    const pid_t child =
        ::clone(become_task, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &birth);
    if (child < 0) refuse("no process could be made: {}", error_text());
    if (birth.error == 0) return child;
    wait_for_exit(child);
    refuse("{}: {}{}", quote(name), error_text(birth.error), advice_on_exec(*program, birth.error));
}

}  // namespace htcgrid::node
