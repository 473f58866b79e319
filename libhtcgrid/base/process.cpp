#include "libhtcgrid/base/process.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <thread>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;

/// Copies a descriptor to a number above those that the child is to get, so that none is overwritten.
Fd duplicate_above(int fd, int floor) {
    Fd copy{::fcntl(fd, F_DUPFD_CLOEXEC, floor)};
    if (!copy && errno != EBADF) fail(ErrorKind::internal, "cannot copy a descriptor: {}", error_text());
    return copy;
}

/// The headers of glibc 2.28 know neither the system call close_range nor its flag.
constexpr long close_range_call = 436;
constexpr unsigned close_range_on_exec = 4;

/// Kernels before 5.11 cannot treat a range of descriptors at once, so each is visited up to this one.
long descriptor_end() noexcept {
    return std::min(::sysconf(_SC_OPEN_MAX), 65536L);
}

void close_on_exec_from(int first) noexcept {
    if (::syscall(close_range_call, first, ~0U, close_range_on_exec) == 0) return;
    for (int fd = first, end = static_cast<int>(descriptor_end()); fd < end; ++fd)
        ::fcntl(fd, F_SETFD, FD_CLOEXEC);
}

/// Puts every signal back to its default action. Safe between fork and exec.
void reset_signal_actions() noexcept {
    // Use the system call, because glibc hides two signals that its own posix_spawn leaves ignored.
    const std::array<unsigned long, 4> default_action{};
    for (int signal = 1; signal < NSIG; ++signal) {
        ::syscall(SYS_rt_sigaction, signal, default_action.data(), nullptr, NSIG / 8);
    }
}

/// Runs in the child, which may have been forked from many threads: no allocation, no locks.
void exec_in_child(const ProcessSpec& spec, const std::vector<Fd>& fds, char* const* argv,
                   char* const* envp) noexcept {
    // Change the ids first, since glibc changes those of other threads, such as a sanitizer's, with a signal.
    if (const auto& account = spec.account) {
        if (::setgroups(0, nullptr) != 0 || ::setgid(account->gid) != 0 || ::setuid(account->uid) != 0)
            return;
    }
    if (!spec.is_attached) reset_signal_actions();
    const sigset_t none{};
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    int next = 0;
    for (const Fd& fd : fds) ::dup2(fd.get(), next++);
    if (!spec.is_attached) {
        ::setsid();
        close_on_exec_from(next);
        if (::chdir("/") != 0) return;
    }
    if (spec.has_own_group) ::setpgid(0, 0);
    ::execve(spec.program.c_str(), argv, envp);
}

const std::string& boot_id() {
    static const std::string id{trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or(""))};
    return id;
}

/// Returns "" if no remedy is known.
std::string remedy_for_failed_exec(const fs::path& program, int error) {
    if (error == EACCES)
        return fs::is_directory(program) ? "it is a directory" : "make it executable with chmod +x";
    if (error == E2BIG) return "shorten its arguments or environment";
    if (error == ENOEXEC) return "a script needs a first line such as #!/bin/sh, with no byte-order mark";
    if (error != ENOENT || ::access(program.c_str(), R_OK) != 0) return "";
    const std::string head = read_piece(program, 0, 256);
    const std::string_view first_line = split(head, '\n').front();
    if (first_line.ends_with('\r')) return "it has Windows line endings, which dos2unix removes";
    if (!first_line.starts_with("#!")) return "its loader is missing";
    return fmt::format("its interpreter {} is missing", quote(first_line.substr(2)));
}

}  // namespace

pid_t start_process(const ProcessSpec& spec) {
    const int floor = 3 + static_cast<int>(spec.pass_fds.size());
    const Fd log = spec.log.empty() ? Fd{} : open_file(spec.log, O_WRONLY | O_CREAT | O_APPEND);
    const Fd dev_null = open_file("/dev/null", O_RDONLY);
    const std::array default_streams{dev_null.get(), log ? log.get() : STDOUT_FILENO,
                                     log ? log.get() : STDERR_FILENO};
    std::vector<Fd> fds;
    fds.reserve(floor);
    for (const int fd : spec.streams.value_or(default_streams)) fds.push_back(duplicate_above(fd, floor));
    for (const int fd : spec.pass_fds) fds.push_back(duplicate_above(fd, floor));

    // The pipe closes on a successful exec, and otherwise carries errno.
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_on_file("start", spec.program);
    const Fd error_reader{ends[0]};
    Fd error_writer = duplicate_above(Fd{ends[1]}.get(), floor);
    const std::vector<char*> argv = c_strings(spec.arguments);
    const std::vector<char*> envp = c_strings(spec.environment);
    const pid_t child = ::fork();
    if (child < 0) fail_on_file("start", spec.program);
    if (child == 0) {
        exec_in_child(spec, fds, argv.data(), envp.data());
        const int code = errno;
        ::_exit(::write(error_writer.get(), &code, sizeof code) < 0 ? 126 : 127);
    }
    error_writer = {};
    int code = 0;
    if (::read(error_reader.get(), &code, sizeof code) <= 0) return child;
    wait_for_exit(child);
    fail_on_file("start", spec.program, code);
}

void fail_to_execute(const std::string& name, const fs::path& program, int error_number) {
    throw FileError{{.subject = quote(name),
                     .cause = error_text(error_number),
                     .remedy = remedy_for_failed_exec(program, error_number)},
                    name,
                    error_number};
}

int wait_for_exit(pid_t child) {
    int status = 0;
    while (::waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) fail(ErrorKind::internal, "cannot wait for process {}: {}", child, error_text());
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void close_descriptors_from(int first) noexcept {
    if (::syscall(close_range_call, first, ~0U, 0U) == 0) return;
    for (int fd = first, end = static_cast<int>(descriptor_end()); fd < end; ++fd) ::close(fd);
}

void reap_children() {
    while (::waitpid(-1, nullptr, WNOHANG | __WNOTHREAD) > 0) {
    }
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

std::vector<std::string> own_environment() {
    std::vector<std::string> entries;
    for (char* const* entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
    return entries;
}

std::vector<std::string> service_environment() {
    std::vector<std::string> kept;
    for (const char* name : {"PATH", "HOME", "TZ", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES",
                             "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY"}) {
        if (const auto value = environment_variable(name)) kept.push_back(fmt::format("{}={}", name, *value));
    }
    for (const char* name : {in_allocation_variable, "SLURM_JOB_ID", "PBS_JOBID", "SGE_TASK_ID",
                             "COBALT_JOBID", "LSB_JOBID", "_CONDOR_SCRATCH_DIR"}) {
        if (!environment_variable(name)) continue;
        kept.push_back(fmt::format("{}=1", in_allocation_variable));
        break;
    }
    return kept;
}

void raise_soft_limits() {
    for (const auto resource : {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_AS, RLIMIT_NPROC}) {
        rlimit limit{};
        ::getrlimit(resource, &limit);
        limit.rlim_cur = limit.rlim_max;
        ::setrlimit(resource, &limit);
    }
}

fs::path sibling_program(std::string_view name) {
    std::error_code ignored;
    const fs::path directory = fs::read_symlink("/proc/self/exe", ignored).parent_path();
    const auto found =
        find_program(name, directory.native() + ":" + environment_variable("PATH").value_or(""));
    if (!found) {
        fail(ErrorKind::unavailable, "cannot find {} in {} or on the PATH", name, quote(directory.native()),
             Remedy{"build or install all of htcgrid"});
    }
    return fs::absolute(*found);
}

std::optional<fs::path> find_program(std::string_view name, std::string_view search_path,
                                     const fs::path& directory) {
    if (name.find('/') != std::string_view::npos) return fs::path{name};
    for (const std::string_view entry : split(search_path, ':')) {
        fs::path candidate = fs::path{entry.empty() ? "." : entry} / name;
        const fs::path place = directory / candidate;
        std::error_code ignored;
        if (::access(place.c_str(), X_OK) == 0 && !fs::is_directory(place, ignored)) return candidate;
    }
    return std::nullopt;
}

std::optional<ProcessStatus> process_status(pid_t pid) {
    const std::string line = try_read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
    // The second field is the program's name in parentheses, and may hold anything.
    const std::size_t name_end = line.rfind(") ");
    if (name_end == std::string::npos) return std::nullopt;
    const auto fields = split(std::string_view{line}.substr(name_end + 2), ' ');
    if (fields.size() < 22) return std::nullopt;
    const auto field = [&](std::size_t number) {
        return to_integer<std::int64_t>(fields[number - 3]).value_or(0);
    };
    const std::int64_t cpu_ticks = field(14) + field(15) + field(16) + field(17);
    // A process whose main thread has ended shows as a zombie while its other threads run on.
    return ProcessStatus{.pid = pid,
                         .parent = static_cast<pid_t>(field(4)),
                         .is_zombie = (fields[0] == "Z" || fields[0] == "X") && field(20) <= 1,
                         .start_ticks = field(22),
                         .resident_bytes = field(24) * ::sysconf(_SC_PAGESIZE),
                         .cpu_time = std::chrono::microseconds{1s} * cpu_ticks / ::sysconf(_SC_CLK_TCK),
                         .is_runnable = fields[0] == "R" || fields[0] == "D"};
}

std::string process_identity(pid_t pid) {
    const auto status = process_status(pid);
    return fmt::format("{} {} {}", pid, status ? status->start_ticks : -1, boot_id());
}

std::optional<pid_t> find_live_process(std::string_view identity) {
    const auto pid = to_integer<pid_t>(split(identity, ' ').front());
    const auto status = pid ? process_status(*pid) : std::nullopt;
    if (!status || status->is_zombie || process_identity(status->pid) != identity) return std::nullopt;
    return pid;
}

bool poll_until(const std::function<bool()>& condition, Clock::duration timeout) {
    const auto deadline = Clock::now() + timeout;
    for (auto pause = 2ms; !condition(); pause = std::min(pause * 2, 25ms)) {
        if (Clock::now() >= deadline) return false;
        std::this_thread::sleep_for(pause);
    }
    return true;
}

void end_process(pid_t pid, int signal, Clock::duration timeout) {
    const std::string identity = process_identity(pid);
    const auto is_gone = [&] { return !find_live_process(identity); };
    ::kill(pid, signal);
    ::kill(pid, SIGCONT);
    if (poll_until(is_gone, timeout)) return;
    ::kill(pid, SIGKILL);
    poll_until(is_gone, 5s);
}

SignalWaiter::SignalWaiter(std::initializer_list<int> signals) {
    sigemptyset(&signals_);
    for (const int signal : signals) sigaddset(&signals_, signal);
    ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

std::optional<int> SignalWaiter::wait(Clock::duration timeout) const {
    const auto whole = std::chrono::floor<std::chrono::seconds>(timeout);
    const timespec limit{.tv_sec = whole.count(),
                         .tv_nsec = std::chrono::nanoseconds{timeout - whole}.count()};
    const int signal = ::sigtimedwait(&signals_, nullptr, &limit);
    return signal > 0 ? std::optional{signal} : std::nullopt;
}

}  // namespace htcgrid
