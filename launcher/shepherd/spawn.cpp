#include "launcher/shepherd/spawn.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/soft_limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::node {
namespace {

struct SpawnArguments {
    const char* program;
    char* const* argv;
    char* const* envp;
    std::array<int, 3> streams;
    rlim_t cpu_seconds;
    const ProcessLimits* limits;
    int error = 0;
};

// The child shares our memory until the exec, as in posix_spawn. posix_spawn itself cannot set a parent-death
// signal, and spends a hundred system calls on signal handlers that a shepherd does not have.
int become_task(void* argument) {
    SpawnArguments& spawn = *static_cast<SpawnArguments*>(argument);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::setpgid(0, 0);
    // The soft limit sends SIGXCPU, and the hard limit kills a process that continues.
    const rlimit cpu{spawn.cpu_seconds, spawn.cpu_seconds + 5};
    if (spawn.cpu_seconds > 0) ::setrlimit(RLIMIT_CPU, &cpu);
    int next = 0;
    for (const int stream : spawn.streams) ::dup2(stream, next++);
    for (const auto& [resource, limit] : *spawn.limits) {
        if (resource != RLIMIT_CPU || spawn.cpu_seconds == 0) ::setrlimit(resource, &limit);
    }
    const sigset_t none{};
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    ::execve(spawn.program, spawn.argv, spawn.envp);
    spawn.error = errno;
    return 127;
}

}  // namespace

GroupKiller::GroupKiller() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) refuse("no pipe could be made: {}", error_text());
    ends_ = {Fd{ends[0]}, Fd{ends[1]}};
    for (const Fd& end : ends_) {
        ::fcntl(end.get(), F_SETSIG, SIGKILL);
        ::fcntl(end.get(), F_SETFL, O_ASYNC);
    }
}

void GroupKiller::set_group(pid_t leader) const {
    for (const Fd& end : ends_) ::fcntl(end.get(), F_SETOWN, -leader);
}

ProcessLimits limits_for(std::span<const SoftLimit> soft_limits) {
    ProcessLimits limits;
    for (const SoftLimit& wanted : soft_limits) {
        const int resource = rlimit_number(wanted.resource);
        rlimit limit{};
        if (::getrlimit(resource, &limit) != 0) continue;
        const rlim_t value = wanted.value ? std::min<rlim_t>(*wanted.value, limit.rlim_max) : limit.rlim_max;
        if (std::exchange(limit.rlim_cur, value) != value) limits.emplace_back(resource, limit);
    }
    return limits;
}

pid_t spawn_task(const TaskProcess& spec, const std::array<int, 3>& streams, const ProcessLimits& limits) {
    const std::string& name = spec.arguments.at(0);
    const auto program = find_program(name, spec.search_path);
    if (!program) {
        throw FileError{{.cause = fmt::format("there is no program {} on the PATH", quote(name)),
                         .remedy = "give its full path"},
                        name,
                        ENOENT};
    }
    const std::vector<char*> argv = c_strings(spec.arguments);
    const std::vector<char*> envp = c_strings(spec.environment);
    SpawnArguments spawn{program->c_str(),
                         argv.data(),
                         envp.data(),
                         streams,
                         static_cast<rlim_t>(std::chrono::ceil<std::chrono::seconds>(spec.cpu_limit).count()),
                         &limits};
    alignas(16) static std::array<char, 64 * kibibyte> stack;
    const pid_t child =
        ::clone(become_task, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &spawn);
    if (child < 0) refuse("no process could be made: {}", error_text());
    if (spawn.error == 0) return child;
    wait_for_exit(child);
    fail_to_execute(name, *program, spawn.error);
}

}  // namespace htcgrid::node
